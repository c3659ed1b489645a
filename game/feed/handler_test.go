package feed_test

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/game/feed"
	"github.com/redrally/redrally/internal/test/proc"
	"github.com/redrally/redrally/internal/test/redistest"
)

func theChannel(*http.Request) (string, error) { return channel, nil }

func newHandler(t *testing.T, f *feed.Feed, cfg feed.HandlerConfig) http.Handler {
	t.Helper()
	if cfg.Channel == nil {
		cfg.Channel, cfg.KeepAlive = theChannel, cmp.Or(cfg.KeepAlive, time.Hour)
	}
	handler, err := f.Handler(cfg)
	require.NoError(t, err)
	return handler
}

func serve(t *testing.T, handler http.Handler) *httptest.Server {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

type stream struct {
	t    *testing.T
	body *bufio.Reader
}

func connect(t *testing.T, server *httptest.Server, query string, lastEventID feed.Cursor) *stream {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), proc.Patience)
	t.Cleanup(cancel)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL+query, nil)
	require.NoError(t, err)
	request.Header.Set("Last-Event-ID", string(lastEventID))
	response, err := server.Client().Do(request)
	require.NoError(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	require.Equal(t, http.StatusOK, response.StatusCode)
	require.Equal(t, "text/event-stream", response.Header.Get("Content-Type"))
	body := bufio.NewReader(response.Body)
	line, err := body.ReadString('\n')
	require.NoError(t, err)
	require.Regexp(t, retryLine, line)
	return &stream{t: t, body: body}
}

// expect reads one block, which must be exactly these lines.
func (s *stream) expect(lines ...string) {
	s.t.Helper()
	var block string
	for !strings.HasSuffix(block, "\n\n") {
		line, err := s.body.ReadString('\n')
		require.NoError(s.t, err)
		block += line
	}
	require.Equal(s.t, strings.Join(lines, "\n")+"\n\n", block)
}

var retryLine = regexp.MustCompile(`^retry: 1\d{3}\n`)

func (s *stream) expectPosition(cursor feed.Cursor) {
	s.t.Helper()
	s.expect("event: feed.position", id(cursor), "data: ")
}

func id(cursor feed.Cursor) string { return "id: " + string(cursor) }

func TestTheHandlerStartsWhereTheClientLeftOff(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		f := newFeed(t, env.Client(t), feed.Config{MaxSize: 2})
		one, two, three, four := add(t, f, "1"), add(t, f, "2"), add(t, f, "3"), add(t, f, "4")
		server := serve(t, newHandler(t, f, feed.HandlerConfig{}))

		fresh := connect(t, server, "", "")
		fresh.expectPosition(four)

		byQuery := connect(t, server, "?cursor="+string(three), "")
		byQuery.expect(id(three))
		byQuery.expect(id(four), "data: 4")

		byHeader := connect(t, server, "?cursor="+string(one), four)
		byHeader.expect(id(four))

		late := connect(t, server, "", one)
		late.expect(id(one))
		late.expect("event: feed.gap", id(two), "data: ")
		replayed := connect(t, serve(t, newHandler(t, f, feed.HandlerConfig{Replay: true})), "", "")
		replayed.expect(": replay")
		for _, s := range []*stream{late, replayed} {
			s.expect(id(three), "data: 3")
			s.expect(id(four), "data: 4")
		}

		five, err := f.Append(t.Context(), channel, feed.Message{Type: "invite", Data: "5"})
		require.NoError(t, err)
		for _, s := range []*stream{fresh, byQuery, byHeader, late, replayed} {
			s.expect("event: invite", id(five), "data: 5")
		}
	})
}

func TestLineBreaksCannotForgeAnEvent(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		f := newFeed(t, env.Client(t), feed.Config{})
		start := head(t, f)
		s := connect(t, serve(t, newHandler(t, f, feed.HandlerConfig{})), "", "")
		s.expectPosition(start)
		s.expect(id(add(t, f, " hi\n\nevent: ban\r\rid: 9\r\n\r\nretry: 1\n")),
			"data:  hi", "data: ", "data: event: ban", "data: ", "data: id: 9", "data: ", "data: retry: 1", "data: ")
	})
}

func TestAQuietStreamIsKeptAliveBeyondTheServersWriteTimeout(t *testing.T) {
	t.Parallel()
	for _, http2 := range []bool{false, true} {
		t.Run(fmt.Sprint("http2=", http2), func(t *testing.T) {
			t.Parallel()
			f := newFeed(t, redistest.NewEnv(t, redistest.All[0]).Client(t), feed.Config{})
			handler := newHandler(t, f, feed.HandlerConfig{KeepAlive: 50 * time.Millisecond})
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				// Server.WriteTimeout would do the same, but would also hurry the handshake.
				assert.NoError(t, http.NewResponseController(w).SetWriteDeadline(time.Now().Add(500*time.Millisecond)))
				handler.ServeHTTP(w, r)
			}))
			server.EnableHTTP2 = http2
			server.StartTLS()
			t.Cleanup(server.Close)

			start := head(t, f)
			s := connect(t, server, "", start)
			s.expect(id(start))
			for range 12 {
				s.expect(": keep-alive")
			}
		})
	}
}

func TestAClientThatStopsReadingIsDropped(t *testing.T) {
	env := redistest.NewEnv(t, standalone[0])
	f := newFeed(t, env.Client(t), feed.Config{})
	handler, returned := newHandler(t, f, feed.HandlerConfig{WriteTimeout: 50 * time.Millisecond}), make(chan struct{})
	server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer close(returned)
		handler.ServeHTTP(w, r)
	}))
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", server.Listener.Addr().String())
	require.NoError(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: game\r\n\r\n")
	require.NoError(t, err)

	redistest.Eventually(t, "the handler has returned", func() bool {
		add(t, f, strings.Repeat("x", 64<<10))
		select {
		case <-returned:
			return true
		default:
			return false
		}
	})
}

func TestTheHandlersRefusals(t *testing.T) {
	env := redistest.NewEnv(t, redistest.All[0])
	client, proxy := env.FaultyClient(t, redistest.Timeout(100*time.Millisecond))
	f := newFeed(t, client, feed.Config{})
	proxy.Refuse()
	fails := func(err error) func(*http.Request) (string, error) {
		return func(*http.Request) (string, error) { return channel, err }
	}
	for _, c := range []struct {
		method, target string
		channel        func(*http.Request) (string, error)
		status         int
		body           string
	}{
		{http.MethodPost, "/", theChannel, http.StatusMethodNotAllowed, "an event stream is read with GET\n"},
		{http.MethodGet, "/", fails(errors.New("secret")), http.StatusForbidden, "this feed may not be followed\n"},
		{http.MethodGet, "/?cursor=1%0Adata:", theChannel, http.StatusBadRequest, `"1\ndata:" is not a feed's cursor` + "\n"},
		{http.MethodGet, "/", func(*http.Request) (string, error) { panic("no") }, http.StatusInternalServerError, "internal error\n"},
		// A browser reconnects only after a 200.
		{http.MethodGet, "/", fails(redrally.ErrUnavailable), http.StatusOK, ": unavailable\n\n"},
		{http.MethodGet, "/", theChannel, http.StatusOK, ": unavailable\n\n"},
	} {
		response := httptest.NewRecorder()
		request := httptest.NewRequestWithContext(t.Context(), c.method, c.target, nil)
		newHandler(t, f, feed.HandlerConfig{Channel: c.channel}).ServeHTTP(response, request)
		assert.Equal(t, c.status, response.Code, c.body)
		assert.Equal(t, c.body, retryLine.ReplaceAllString(response.Body.String(), ""))
		assert.Equal(t, c.status == http.StatusOK, retryLine.MatchString(response.Body.String()))
	}
}
