package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestWithoutACreateTokenARandomOneIsPrinted(t *testing.T) {
	printedToken := func(s *service) string {
		found := regexp.MustCompile(`create token: (\S{22,})\n`).FindStringSubmatch(s.printed)
		require.NotNil(t, found, s.printed)
		return found[1]
	}
	first, second := start(t, environment{"CREATE_TOKEN": ""}), start(t, environment{"CREATE_TOKEN": ""})
	const body = `{"name":"b","order":"Ascending"}`
	assert.Equal(t, `403 "wrong token"`, first.send(http.MethodPost, "/board/", printedToken(second), body))
	assert.Regexp(t, "^201 ", first.send(http.MethodPost, "/board/", printedToken(first), body))

	assert.NotContains(t, start(t, environment{}).printed, createToken)
}

func TestTheDefaultsAreLoopbackAndNoProxy(t *testing.T) {
	cfg, err := readSettings(environment{}.get)
	require.NoError(t, err)
	assert.Equal(t, "127.0.0.1:3000", cfg.address)
	assert.Empty(t, cfg.trustedProxies)
}

func TestAWrongSettingIsNamed(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel() // so that a service that wrongly starts also stops
	for name, values := range map[string][]string{
		"REDIS_CONN_STRING": {"http://127.0.0.1", "redis://:hunter2@127.0.0.1:port", "redis://:4711/hunter2@127.0.0.1"},
		"AXUM_HOST_STRING":  {"3000", "http://127.0.0.1:3000", "redis://:hunter2@127.0.0.1"},
		"CREATE_TOKEN":      {"hunter2\n"},
		"RATE_LIMIT":        {"0", "fast", "1000001"},
		"TRUSTED_PROXIES":   {"everyone"},
	} {
		for _, value := range values {
			env := environment{"AXUM_HOST_STRING": "127.0.0.1:0"}
			env[name] = value
			err := run(ended, env.get, io.Discard)
			require.ErrorContains(t, err, name)
			assert.NotRegexp(t, "hunter2|4711|Config", err.Error())
		}
	}
}

func TestSettingsMayEndInALineBreak(t *testing.T) {
	s := start(t, environment{
		"REDIS_CONN_STRING": "redis://" + redisproc.New(t).Addr + "\r\n", "AXUM_HOST_STRING": "127.0.0.1:0\r", "RATE_LIMIT": "50\r",
	})
	assert.Empty(t, s.printed)
	assert.Equal(t, "204", s.send(http.MethodPost, "/", "", ""))
}

func TestAURLThatLeadsNowhereIsReportedAtTheStart(t *testing.T) {
	t.Parallel()
	for address, advice := range map[string]string{
		redisproc.New(t, redisproc.Secured).Addr:                        "begin the URL with rediss://",
		":hunter2@" + redisproc.New(t, "--requirepass", "another").Addr: "check the user and password",
	} {
		printed := start(t, onRedis(address)).printed
		assert.Contains(t, printed, advice)
		assert.NotContains(t, printed, "hunter2")
	}
}

func TestOversizedHeadersAreRefused(t *testing.T) {
	got, _ := start(t, environment{}).exchange(http.MethodGet, "/", "", http.Header{"Cookie": {strings.Repeat("x", 32<<10)}})
	assert.Regexp(t, "^431 ", got)
}

func TestShutdownFinishesTheRequestsUnderWay(t *testing.T) {
	onBoth(t, func(t *testing.T, env environment) {
		s := start(t, env)
		token := s.create("b", "Descending")
		dial := func() (net.Conn, error) { return new(net.Dialer).DialContext(t.Context(), "tcp", s.addr) }
		conn, err := dial()
		require.NoError(t, err)
		defer conn.Close()
		replies := bufio.NewReader(conn)
		status := func() int {
			response, err := http.ReadResponse(replies, nil)
			require.NoError(t, err)
			defer response.Body.Close()
			return response.StatusCode
		}

		fmt.Fprintf(conn, "PUT %s HTTP/1.1\r\nHost: arcade\r\nAuthorization: Bearer %s\r\n", scoreOf("b", "amy"), token)
		fmt.Fprint(conn, "Content-Length: 2\r\nExpect: 100-continue\r\n\r\n")
		require.Equal(t, http.StatusContinue, status(), "the handler is waiting for the body")

		stopped := make(chan error, 1)
		go func() { stopped <- s.stop() }()
		redistest.Eventually(t, "new connections are refused", func() bool {
			late, err := dial()
			if err == nil {
				_ = late.Close()
			}
			return err != nil
		})
		fmt.Fprint(conn, "42")
		assert.Equal(t, http.StatusCreated, status())
		assert.NoError(t, redistest.Receive(t, stopped))
	})
}

// pipeListener accepts in-process connections, on which synctest's clock can run.
type pipeListener chan net.Conn

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, open := <-l; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l pipeListener) Close() error { close(l); return nil }
func (pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "pipe"} }

func TestStalledClientsAreCutOff(t *testing.T) {
	const whole = "GET / HTTP/1.1\r\nHost: arcade\r\n\r\n"
	for name, client := range map[string]struct {
		sends      string
		readsAfter time.Duration
		cutAfter   time.Duration
		gets       string
	}{
		"in the headers": {sends: "GET / HTTP/1.1\r\n", cutAfter: 10 * time.Second, gets: "^$"},
		"in the body": {
			sends: "PUT / HTTP/1.1\r\nHost: arcade\r\nContent-Length: 2\r\n\r\n4", cutAfter: 10 * time.Second, gets: "^HTTP",
		},
		"never reading": {sends: whole, readsAfter: 21 * time.Second, cutAfter: 21 * time.Second, gets: "^$"},
		"idle":          {sends: whole, cutAfter: time.Minute, gets: "^HTTP"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				listener := make(pipeListener)
				go func() { assert.NoError(t, serve(t.Context(), listener, http.NotFoundHandler())) }()
				conn, accepted := net.Pipe()
				defer conn.Close()
				listener <- accepted

				began := time.Now()
				fmt.Fprint(conn, client.sends)
				time.Sleep(client.readsAfter)
				got, err := io.ReadAll(conn)
				require.NoError(t, err)
				assert.Regexp(t, client.gets, string(got))
				assert.WithinDuration(t, began.Add(client.cutAfter), time.Now(), time.Second)
			})
		})
	}
}
