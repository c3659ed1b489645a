package redistest

import (
	"context"
	"crypto/tls"
	"net"
	"os"

	"github.com/redrally/redrally/internal/test/redisproc"
)

// access is what a server asks of its clients.
type access string

const (
	open     access = "open"
	userOnly access = "user" // a secured server behind a proxy that speaks TLS for its clients
	secured  access = "secured"
)

// sharedAccess lets REDRALLY_SECURED=1 put the shared servers behind TLS and an ACL.
func sharedAccess() access {
	if os.Getenv("REDRALLY_SECURED") == "1" {
		return secured
	}
	return open
}

func (a access) serverArgs() []string {
	if a == secured {
		return []string{redisproc.Secured}
	}
	return nil
}

func (a access) dial(ctx context.Context, addr string) (net.Conn, error) {
	if a == secured {
		return (&tls.Dialer{Config: redisproc.TLSConfig()}).DialContext(ctx, "tcp", addr)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", addr)
}

// login is empty on an open server.
type login struct {
	user, password string
	tls            *tls.Config // dial speaks TLS by itself, but a Cluster client chooses its ports by this
}

func (a access) login(user string) login {
	switch a {
	case secured:
		return login{user, redisproc.Password, redisproc.TLSConfig()}
	case userOnly:
		return login{user, redisproc.Password, nil}
	default:
		return login{}
	}
}
