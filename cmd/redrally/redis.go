package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net/url"
	"os"

	"github.com/redis/go-redis/v9"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/goredisdriver"
	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/kit/pattern"
)

// connect returns a Client for the prefix and tenant, on whichever topology the URL leads to.
func (s *session) connect(ctx context.Context) (*redrally.Client, error) {
	where, err := s.locate()
	if err != nil {
		return nil, err
	}
	client, err := s.dial(where)
	if err != nil || where.MasterName != "" || where.IsClusterMode {
		return client, err
	}
	h, err := pattern.Open(client, "redrally", "connect")
	if err != nil {
		return nil, err
	}
	// No ACL can forbid HELLO.
	hello, err := h.Do(ctx, transport.Command(transport.Repeatable, "", "HELLO"))
	if err != nil {
		return nil, fmt.Errorf("connecting: %w", err)
	}
	for field, value := range hello.Pairs() {
		switch {
		case field != "mode":
		case value.Text == "sentinel":
			return nil, usagef("the server is a Sentinel; add ?master_name=NAME to the URL")
		case value.Text == "cluster":
			where.IsClusterMode = true
			return s.dial(where)
		}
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
func (s *session) locate() (*redis.UniversalOptions, error) {
	address := cmp.Or(s.redis, s.getenv("REDIS_URL"))
	if address == "" {
		return nil, usagef("give -redis URL or set REDIS_URL, as in redis://localhost:6379")
	}
	where := parseRedisURL(address)
	if where == nil {
		return nil, usagef("the Redis URL is not valid: it must be like redis://user:password@host:6379/0, or rediss:// for TLS, "+
			"with only go-redis's parameters; %s", encodeAdvice)
	}
	s.secrets.learn(where.Password, where.SentinelPassword)
	if where.Username != "" && where.Password == "" || where.SentinelUsername != "" && where.SentinelPassword == "" {
		return nil, usagef("the Redis URL has a user but no password; write user:password@ or, for the default user, :password@")
	}
	where.DialTimeout, where.ReadTimeout, where.WriteTimeout = s.timeout, s.timeout, s.timeout
	where.DialerRetries, where.DisableIdentity = 1, true
	return where, s.configureTLS(where.TLSConfig)
}

// parseRedisURL follows go-redis, and keeps only where to connect and as whom. It
// returns nil for a bad URL, because the parsers' errors repeat parts of it.
func parseRedisURL(address string) *redis.UniversalOptions {
	u, err := url.Parse(address)
	if err != nil || !wellDelimited(address) || u.Scheme != "unix" && u.Hostname() == "" {
		return nil
	}
	query, err := url.ParseQuery(u.RawQuery)
	switch {
	case err != nil:
	case query.Has("master_name"):
		if o, err := redis.ParseFailoverURL(address); err == nil && o.MasterName != "" {
			return &redis.UniversalOptions{
				Addrs: o.SentinelAddrs, MasterName: o.MasterName, DB: o.DB, TLSConfig: o.TLSConfig,
				Username: o.Username, Password: o.Password, SentinelUsername: o.SentinelUsername, SentinelPassword: o.SentinelPassword,
			}
		}
	case query.Has("addr"):
		if o, err := redis.ParseClusterURL(address); err == nil {
			return &redis.UniversalOptions{
				Addrs: o.Addrs, IsClusterMode: true, TLSConfig: o.TLSConfig, Username: o.Username, Password: o.Password,
			}
		}
	default:
		if o, err := redis.ParseURL(address); err == nil {
			// go-redis takes an address that begins with a slash for a Unix socket.
			return &redis.UniversalOptions{
				Addrs: []string{o.Addr}, DB: o.DB, TLSConfig: o.TLSConfig, Username: o.Username, Password: o.Password,
			}
		}
	}
	return nil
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
		pem, err := os.ReadFile(o.tlsCA)
		if err != nil {
			return usagef("-tls-ca: %w", err)
		}
		if cfg.RootCAs = x509.NewCertPool(); !cfg.RootCAs.AppendCertsFromPEM(pem) {
			return usagef("-tls-ca: %s holds no certificate in PEM", o.tlsCA)
		}
	}
	if o.tlsCert != "" {
		pair, err := tls.LoadX509KeyPair(o.tlsCert, o.tlsKey)
		if err != nil {
			return usagef("-tls-cert and -tls-key: %w", err)
		}
		cfg.Certificates = []tls.Certificate{pair}
	}
	return nil
}
