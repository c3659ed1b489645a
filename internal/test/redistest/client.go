package redistest

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/engine/core"
	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/engine/wire/goredis"
	rueidiswire "github.com/redrally/redrally/internal/engine/wire/rueidis"
	"github.com/redrally/redrally/internal/kit/connect"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redisproc"
)

// defaultTimeout is long so that a busy machine is not mistaken for an outage.
const defaultTimeout = 20 * time.Second

// Option changes a client's Config, which starts with the Env's prefix, a long
// timeout and a silent logger.
type Option func(*redrally.Config)

// Timeout sets Config.Timeout.
func Timeout(d time.Duration) Option {
	return func(cfg *redrally.Config) { cfg.Timeout = d }
}

// Observe sets Config.Observer.
func Observe(observer redrally.Observer) Option {
	return func(cfg *redrally.Config) { cfg.Observer = observer }
}

type dialer func(ctx context.Context, addr string) (net.Conn, error)

// Client returns a new Client, with connections of its own and the Redis client
// at its default settings. It is closed at the end of the test.
func (e *Env) Client(tb testing.TB, options ...Option) *redrally.Client {
	tb.Helper()
	return e.client(tb, &rewriter{}, options)
}

// FaultyClient is Client behind a proxy of its own.
func (e *Env) FaultyClient(tb testing.TB, options ...Option) (*redrally.Client, *faultproxy.Proxy) {
	tb.Helper()
	proxy := e.newProxy(tb)
	return e.client(tb, &rewriter{proxy: proxy}, options), proxy
}

// AwaitSlotMap returns once client has a breaker for each node. Until it has read a
// Cluster's slot map they share one, whose count of failures they do not inherit.
func (e *Env) AwaitSlotMap(tb testing.TB, client *redrally.Client) {
	tb.Helper()
	if e.Server != Cluster {
		return
	}
	const onFirstNode, onLastNode = "b", "a"
	t := (*core.Client[redrally.Observer])(client).Engine().Transport
	Eventually(tb, "the client has read the slot map", func() bool {
		_, err := t.Do(tb.Context(), transport.Command(transport.Repeatable, e.Prefix, "PING"))
		return err == nil && t.Breaker(onFirstNode) != t.Breaker(onLastNode)
	})
}

func (e *Env) newProxy(tb testing.TB) *faultproxy.Proxy {
	tb.Helper()
	proxy := faultproxy.New(func(addr string) (net.Conn, error) { return e.dial(context.Background(), addr) })
	tb.Cleanup(proxy.Close)
	return proxy
}

func (e *Env) client(tb testing.TB, front *rewriter, options []Option) *redrally.Client {
	tb.Helper()
	dial, proxy := e.dial, front.proxy
	if proxy != nil {
		dial = proxy.Dial
	}
	driver, closeDriver, err := newDriver(e.Target, e.Addrs, e.access, dial)
	require.NoError(tb, err)
	front.Driver, front.clock, front.noWait = driver, &e.clock, &e.noWait
	client, err := connect.NewClient(front, config(e.Prefix, options))
	require.NoError(tb, err)
	tb.Cleanup(func() {
		if proxy != nil {
			proxy.Refuse() // whatever the test left frozen or held must not delay Close
			proxy.Thaw()
		}
		assert.NoError(tb, client.Close())
		closeDriver()
	})
	return client
}

// Address describes the Env to a child process, which passes it to [Connect].
func (e *Env) Address() string {
	return e.address(e.access, e.Addrs...)
}

// FaultyAddress is Address behind a proxy of its own, for a standalone server.
func (e *Env) FaultyAddress(tb testing.TB) (string, *faultproxy.Proxy) {
	tb.Helper()
	proxy := e.newProxy(tb)
	front, err := proxy.Front(tb.Context(), e.Addrs[0])
	require.NoError(tb, err)
	if e.access == open {
		return e.address(open, front), proxy
	}
	return e.address(userOnly, front), proxy
}

func (e *Env) address(access access, addrs ...string) string {
	return fmt.Sprintf("%s %s %t %s %s %s", e.Server, e.Driver, e.RESP2, e.Prefix, access, strings.Join(addrs, " "))
}

// Connect returns a Client of the real servers that [Env.Address] described.
func Connect(address string, options ...Option) (*redrally.Client, error) {
	fields := strings.Fields(address)
	if len(fields) < 6 {
		return nil, fmt.Errorf("%q is not an Env's address", address)
	}
	resp2, err := strconv.ParseBool(fields[2])
	if err != nil {
		return nil, err
	}
	target := Target{Server: Server(fields[0]), Driver: Driver(fields[1]), RESP2: resp2}
	access := access(fields[4])
	driver, _, err := newDriver(target, fields[5:], access, access.dial)
	if err != nil {
		return nil, err
	}
	return connect.NewClient(driver, config(fields[3], options))
}

func config(prefix string, options []Option) redrally.Config {
	cfg := redrally.Config{Prefix: prefix, Timeout: defaultTimeout, Logger: slog.New(slog.DiscardHandler)}
	for _, option := range options {
		option(&cfg)
	}
	return cfg
}

func newDriver(target Target, addrs []string, access access, dial dialer) (driver wire.Driver, closeDriver func(), err error) {
	login := access.login(redisproc.AppUser)
	if target.Driver == GoRedis {
		rdb := newGoRedis(target, addrs, login, dial)
		driver, err = goredis.New(rdb)
		return driver, func() { _ = rdb.Close() }, err
	}
	rdb, err := rueidis.NewClient(rueidis.ClientOption{
		InitAddress:       append([]string(nil), addrs...),
		Username:          login.user,
		Password:          login.password,
		TLSConfig:         login.tls,
		ForceSingleClient: target.Server != Cluster,
		AlwaysRESP2:       target.RESP2,
		DisableCache:      target.RESP2 || target.Server == Miniredis,
		DialCtxFn: func(ctx context.Context, addr string, _ *net.Dialer, _ *tls.Config) (net.Conn, error) {
			return dial(ctx, addr)
		},
	})
	if err != nil {
		return nil, nil, err
	}
	driver, err = rueidiswire.New(rdb)
	return driver, rdb.Close, err
}

func newGoRedis(target Target, addrs []string, login login, dial dialer) redis.UniversalClient {
	options := &redis.UniversalOptions{
		Addrs:         addrs,
		Username:      login.user,
		Password:      login.password,
		TLSConfig:     login.tls,
		IsClusterMode: target.Server == Cluster,
		Dialer:        func(ctx context.Context, _, addr string) (net.Conn, error) { return dial(ctx, addr) },
	}
	if target.RESP2 {
		options.Protocol = 2
	}
	return redis.NewUniversalClient(options)
}
