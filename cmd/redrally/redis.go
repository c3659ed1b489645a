package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"

	"github.com/redis/go-redis/v9"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/goredisdriver"
	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/kit/lua"
	"github.com/redrally/redrally/internal/kit/pattern"
	"github.com/redrally/redrally/internal/kit/scan"
	"github.com/redrally/redrally/internal/kit/serverurl"
	"github.com/redrally/redrally/internal/kit/serverurl/redisurl"
)

// connect returns a Client for the prefix and tenant, on whichever topology the URL leads to.
func (s *session) connect(ctx context.Context) (*redrally.Client, error) {
	where, err := s.locate()
	if err != nil {
		return nil, err
	}
	s.location = where
	client, err := s.dial(&where.UniversalOptions)
	if err != nil || where.Single == nil {
		return client, err
	}
	h, err := pattern.Open(client, "redrally", "connect")
	if err != nil {
		return nil, err
	}
	// No ACL can forbid HELLO.
	hello := lua.Read(h.Do(ctx, transport.Command(transport.Repeatable, "", "HELLO")))
	var mode string
	for field, value := range scan.Fields(hello) {
		if field == "mode" {
			mode = value.Text()
		}
	}
	switch err := hello.Err(); {
	case err != nil:
		return nil, fmt.Errorf("connecting: %w", err)
	case mode == "sentinel":
		return nil, usagef("the server is a Sentinel; add ?master_name=NAME to the URL")
	}
	if s.answered = true; mode == "cluster" {
		where.IsClusterMode = true
		return s.dial(&where.UniversalOptions)
	}
	return client, nil
}

func (s *session) dial(where *redis.UniversalOptions) (*redrally.Client, error) {
	rdb := redis.NewUniversalClient(where)
	s.cleanUps = append(s.cleanUps, func() { _ = rdb.Close() })
	client, err := goredisdriver.New(rdb, redrally.Config{
		Prefix: s.prefix, Timeout: s.timeout, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return nil, err
	}
	s.cleanUps = append(s.cleanUps, func() { _ = client.Close() })
	view := client
	for _, tenant := range s.tenant {
		view = view.WithPrefix(tenant)
	}
	return view, nil
}

// locate turns the flags into a Redis client's options.
func (s *session) locate() (*redisurl.Location, error) {
	source, address := s.address("-redis", s.redis, "REDIS_URL")
	if address == "" {
		return nil, usagef("give -redis URL or set REDIS_URL, as in redis://localhost:6379")
	}
	where, err := redisurl.Parse(source, address)
	if err != nil {
		return nil, err
	}
	s.secrets.Learn(where.Password, where.SentinelPassword)
	switch {
	case !serverurl.NamesHost(address):
		return nil, usagef("%s names no host; the form is redis://user:password@host:6379/0", source)
	case where.Username != "" && where.Password == "", where.SentinelUsername != "" && where.SentinelPassword == "":
		return nil, usagef("%s has a user but no password; write user:password@ or, for the default user, :password@", source)
	}
	where.DialTimeout, where.ReadTimeout, where.WriteTimeout = s.timeout, s.timeout, s.timeout
	where.DialerRetries, where.DisableIdentity = 1, true
	return where, s.configureTLS(where.TLSConfig)
}

// address returns the URL in a flag or else in a variable, after the name of the one that it took.
func (s *session) address(flag, value, variable string) (source, address string) {
	if value != "" {
		return flag, value
	}
	return variable, s.getenv(variable)
}

// configureTLS applies the TLS flags to cfg, which is nil unless the URL asks for TLS.
func (o *options) configureTLS(cfg *tls.Config) error {
	switch {
	case o.tlsCA == "" && o.tlsCert == "" && o.tlsKey == "":
		return nil
	case cfg == nil:
		return usagef("the -tls flags need a URL that begins with rediss://")
	case (o.tlsCert == "") != (o.tlsKey == ""):
		return usagef("-tls-cert and -tls-key go together")
	}
	if o.tlsCA != "" {
		pem, err := readText(o.tlsCA)
		if err != nil {
			return usagef("-tls-ca: %w", err)
		}
		if cfg.RootCAs = x509.NewCertPool(); !cfg.RootCAs.AppendCertsFromPEM(pem) {
			return usagef("-tls-ca: %s holds no certificate in PEM", o.tlsCA)
		}
	}
	if o.tlsCert != "" {
		cert, certErr := readText(o.tlsCert)
		key, keyErr := readText(o.tlsKey)
		pair, pairErr := tls.X509KeyPair(cert, key)
		if err := cmp.Or(certErr, keyErr, pairErr); err != nil {
			return usagef("-tls-cert and -tls-key: %w", err)
		}
		cfg.Certificates = []tls.Certificate{pair}
	}
	return nil
}
