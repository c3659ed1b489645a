package redisproc

import (
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"net"
	"os"
	"sync"
	"time"
)

// Secured is an argument that has a server speak TLS only, and let in only
// [AppUser] and [AdminUser].
const Secured = "--secured"

// The users of a [Secured] server.
const (
	AppUser   = "app" // may not run the commands that Redis classes as dangerous
	AdminUser = "admin"
	Password  = "for-tests-only"
)

// identity is the same in every process, so that a test's children trust it too.
var identity = sync.OnceValues(func() (*x509.Certificate, ed25519.PrivateKey) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		Subject:      pkix.Name{CommonName: "redrally tests"},
		NotBefore:    time.Unix(0, 0),
		NotAfter:     time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC),
		IPAddresses:  []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA:         true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(nil, template, template, key.Public(), key)
	if err != nil {
		panic(err)
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		panic(err)
	}
	return certificate, key
})

// TLSConfig is for the clients of a [Secured] server.
func TLSConfig() *tls.Config {
	certificate, _ := identity()
	roots := x509.NewCertPool()
	roots.AddCert(certificate)
	return &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS13}
}

// secure writes the certificate to dir, and returns the lines of configuration.
func secure(dir, port string) (string, error) {
	certificate, key := identity()
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	certFile, keyFile := dir+"/cert.pem", dir+"/key.pem"
	return fmt.Sprintf(`port 0
tls-port %[1]s
tls-cert-file %[2]q
tls-ca-cert-file %[2]q
tls-key-file %[3]q
tls-auth-clients no
tls-cluster yes
user default off
user %[4]s on >%[6]s ~* &* +@all -@dangerous
user %[5]s on >%[6]s ~* &* +@all
`, port, certFile, keyFile, AppUser, AdminUser, Password), errors.Join(
			err,
			os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}), 0o600),
			os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600),
		)
}
