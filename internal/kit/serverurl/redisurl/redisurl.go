// Package redisurl reads go-redis's URLs for one server, a Cluster and Sentinels.
package redisurl

import (
	"crypto/tls"
	"errors"
	"net/url"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/serverurl"
)

// Location is what a URL says.
type Location struct {
	// UniversalOptions has only where to connect, and as whom.
	redis.UniversalOptions
	// Single has the tuning parameters too. It is nil if the URL has addr or master_name.
	Single *redis.Options
}

var syntax = serverurl.Syntax[*Location]{ //nolint:gosec // the example has no real password
	Schemes: []string{"redis://", "rediss://", "unix://"},
	Example: "redis://user:password@host:6379/0",
	Read:    read,
}

// Parse is [serverurl.Syntax.Parse].
func Parse(source, text string) (*Location, error) { return syntax.Parse(source, text) }

func read(text string) (*Location, bool) {
	u, err := url.Parse(text)
	if err != nil || u.Opaque != "" || !validPort(u.Port()) {
		return nil, false
	}
	// These end a password early. Its first part would pass for a port, and show in errors.
	if strings.Contains(text, "#") || u.Host != "" && strings.Contains(u.Path, "@") {
		return nil, false
	}
	switch query, err := url.ParseQuery(u.RawQuery); {
	case err != nil:
		return nil, false
	case query.Has("master_name"):
		return readSentinels(text)
	case query.Has("addr"):
		return readCluster(text)
	default:
		return readSingle(text)
	}
}

func validPort(port string) bool {
	_, err := strconv.ParseUint(port, 10, 16)
	return port == "" || err == nil
}

func readSentinels(text string) (*Location, bool) {
	o, err := redis.ParseFailoverURL(text)
	if err != nil || o.MasterName == "" {
		return nil, false
	}
	return &Location{UniversalOptions: redis.UniversalOptions{
		Addrs: o.SentinelAddrs, MasterName: o.MasterName, DB: o.DB, TLSConfig: o.TLSConfig,
		Username: o.Username, Password: o.Password, SentinelUsername: o.SentinelUsername, SentinelPassword: o.SentinelPassword,
	}}, true
}

func readCluster(text string) (*Location, bool) {
	o, err := redis.ParseClusterURL(text)
	if err != nil {
		return nil, false
	}
	return &Location{UniversalOptions: redis.UniversalOptions{
		Addrs: o.Addrs, IsClusterMode: true, TLSConfig: o.TLSConfig, Username: o.Username, Password: o.Password,
	}}, true
}

func readSingle(text string) (*Location, bool) {
	o, err := redis.ParseURL(text)
	if err != nil {
		return nil, false
	}
	// go-redis takes an address that begins with a slash for a Unix socket.
	return &Location{Single: o, UniversalOptions: redis.UniversalOptions{
		Addrs: []string{o.Addr}, DB: o.DB, TLSConfig: o.TLSConfig, Username: o.Username, Password: o.Password,
	}}, true
}

// Explain returns the failure of a first command without the passwords, and with what to
// change in the URL. The result wraps err.
func (l *Location) Explain(err error) error {
	if err == nil {
		return nil
	}
	var secrets serverurl.Secrets
	secrets.Learn(l.Password, l.SentinelPassword)
	return &explainedError{secrets.Hide(err.Error()) + l.advice(err), err}
}

func (l *Location) advice(err error) string {
	code, _ := wire.Reason(err)
	_, refused := errors.AsType[redis.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case code == "NOAUTH" || code == "WRONGPASS" || redis.IsAuthError(err):
		return "; check the user and password in the URL, written as user:password@ or, for the default user, :password@"
	case code != "" || refused || untrusted:
		return ""
	case wire.IsDialError(err):
		return "; check the host and port in the URL"
	case l.TLSConfig == nil:
		return "; if the server requires TLS, begin the URL with rediss://"
	default:
		return "; if the server does not use TLS, begin the URL with redis://"
	}
}

type explainedError struct {
	text  string
	cause error
}

func (e *explainedError) Error() string { return e.text }
func (e *explainedError) Unwrap() error { return e.cause }
