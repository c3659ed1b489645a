package main

import (
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
)

func startBehindProxy(t *testing.T) (*service, *faultproxy.Proxy) {
	t.Helper()
	server := redisproc.New(t)
	proxy := faultproxy.New(func(addr string) (net.Conn, error) { return new(net.Dialer).DialContext(t.Context(), "tcp", addr) })
	t.Cleanup(proxy.Close)
	front, err := proxy.Front(t.Context(), server.Addr)
	require.NoError(t, err)
	return start(t, onRedis(front)), proxy
}

func TestBoardsOutliveTheProcessAndOnlyHashesAreStored(t *testing.T) {
	server := redisproc.New(t)
	first := start(t, onRedis(server.Addr))
	token := first.create("laps", "Ascending")
	require.Equal(t, `201 {"score":60,"rank":0}`, first.put(token, "laps", "amy", "60"))
	require.NoError(t, first.stop())

	assert.Equal(t, `201 {"score":70,"rank":1}`, start(t, onRedis(server.Addr)).put(token, "laps", "bob", "70"))

	stored, err := server.Admin.HGet(t.Context(), "arcade:boards", "laps").Result()
	require.NoError(t, err)
	assert.NotContains(t, stored, token)
	assert.Contains(t, stored, fmt.Sprintf("%x", sha256.Sum256([]byte(token))))
}

func TestAnOutageIs504AndPasses(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string]struct{ begin, end func(*faultproxy.Proxy) }{
		"refusing": {(*faultproxy.Proxy).Refuse, (*faultproxy.Proxy).Accept},
		"frozen":   {func(p *faultproxy.Proxy) { p.Freeze() }, (*faultproxy.Proxy).Thaw},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, proxy := startBehindProxy(t)
			token := s.create("b", "Descending")
			require.Equal(t, `201 {"score":5,"rank":0}`, s.put(token, "b", "amy", "5"))

			outage.begin(proxy)
			const unavailable = `504 "Redis is unavailable"`
			var requests sync.WaitGroup
			requests.Go(func() { assert.Equal(t, "204", s.get("/")) })
			requests.Go(func() { assert.Equal(t, unavailable, s.send(http.MethodPost, "/", "", "")) })
			requests.Go(func() { assert.Equal(t, unavailable, s.tryCreate("new", "Ascending")) })
			requests.Go(func() { assert.Equal(t, unavailable, s.get("/board/?board=b")) })
			requests.Go(func() { assert.Equal(t, unavailable, s.get(scoreOf("unknown", "amy"))) })
			requests.Go(func() { assert.Equal(t, unavailable, s.put(token, "b", "amy", "1")) })
			requests.Wait()

			outage.end(proxy)
			redistest.Eventually(t, "the score is back", func() bool {
				return s.get(scoreOf("b", "amy")) == `200 {"score":5,"rank":0}`
			})
		})
	}
}

func TestOverloadIs503WithRetryAfter(t *testing.T) {
	overloaded := endpoint(func(http.ResponseWriter, *http.Request) error {
		return fmt.Errorf("submit: %w", redrally.ErrOverloaded)
	})
	answer := httptest.NewRecorder()
	overloaded.ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodPut, "/score/", nil))
	assert.Equal(t, http.StatusServiceUnavailable, answer.Code)
	assert.Equal(t, "1", answer.Header().Get("Retry-After"))
}

func TestACreationWhoseReplyIsLostStillGivesItsToken(t *testing.T) {
	s, proxy := startBehindProxy(t)
	lost := proxy.DropReply(faultproxy.Command("HSETNX"))
	token := s.create("b", "Descending")
	assert.EqualValues(t, 1, lost.Hits())
	assert.Equal(t, `201 {"score":1,"rank":0}`, s.put(token, "b", "amy", "1"))
}

func TestARepeatedCreationWithAKeyGetsItsTokenFromAnyProcess(t *testing.T) {
	t.Parallel()
	server := redisproc.New(t)
	first, second := start(t, onRedis(server.Addr)), start(t, onRedis(server.Addr))
	create := func(s *service, token, name string) answer {
		header := http.Header{"Authorization": {"Bearer " + token}, "Idempotency-Key": {"4b1c7e0a"}}
		got, _ := s.exchange(http.MethodPost, "/board/", `{"name":"`+name+`","order":"Ascending"}`, header)
		return got
	}
	created := create(first, createToken, "laps")
	assert.Equal(t, created, create(second, createToken, "laps"))
	assert.Equal(t, `201 {"score":1,"rank":0}`, second.put(tokenIn(t, created), "laps", "amy", "1"))

	assert.Equal(t, `403 "wrong token"`, create(second, "guess", "laps"))
	assert.Regexp(t, `^422 `, create(second, createToken, "other"))
	assert.Regexp(t, `^409 `, second.tryCreate("laps", "Ascending"))
}

func TestANameThatIsTakenAgainIsANewBoardInEveryProcess(t *testing.T) {
	t.Parallel()
	server := redisproc.New(t)
	first, second := start(t, onRedis(server.Addr)), start(t, onRedis(server.Addr))
	old := first.create("b", "Descending")
	require.Equal(t, `201 {"score":1,"rank":0}`, second.put(old, "b", "amy", "1"))

	require.NoError(t, server.Admin.HDel(t.Context(), "arcade:boards", "b").Err())
	token := first.create("b", "Ascending")
	assert.Equal(t, `403 "wrong token"`, first.put(old, "b", "amy", "1"))
	redistest.Eventually(t, "the other process refuses the old token", func() bool {
		return second.put(old, "b", "amy", "1") == `403 "wrong token"`
	})
	assert.Equal(t, `201 {"score":2,"rank":0}`, second.put(token, "b", "bob", "2"))
	assert.Equal(t, `200 [{"name":"bob","score":2}]`, first.get("/board/?board=b"))
}
