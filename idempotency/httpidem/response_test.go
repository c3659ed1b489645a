package httpidem_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestARepeatGetsTheResponseWithoutItsCookies(t *testing.T) {
	t.Parallel()
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		s := newShop(t, env.Client(t), config{}, func(w http.ResponseWriter, _ *http.Request) {
			header := w.Header()
			header["Link"], header["set-cookie"] = []string{"</a>", "</b>"}, []string{"b=secret"}
			header.Add("Set-Cookie", "a=secret")
			header.Set("Trailer", "Checksum")
			header.Del("X-Frame-Options")
			w.WriteHeader(http.StatusEarlyHints)
			w.WriteHeader(http.StatusCreated)
			header.Set("Checksum", "7")
			assert.NoError(t, http.NewResponseController(w).Flush())
			_, _ = io.WriteString(w, "\x00\xff")
		})
		first, repeat := s.send(keyed("k")), s.send(keyed("k"))
		for i, got := range []reply{first, repeat} {
			assert.Equal(t, 201, got.status)
			assert.Equal(t, "\x00\xff", got.body)
			assert.Equal(t, []string{"</a>", "</b>"}, got.header["Link"])
			assert.Equal(t, "application/octet-stream", got.header.Get("Content-Type"))
			assert.NotContains(t, got.header, "X-Frame-Options")
			assert.Equal(t, strconv.Itoa(i+1), got.header.Get("Request-Id"))
			assert.Equal(t, i == 1, got.replayed())
		}
		assert.Len(t, first.header["Set-Cookie"], 2)
		assert.Equal(t, "7", first.trailer.Get("Checksum"))
		assert.Empty(t, repeat.header["Set-Cookie"])
		stored, err := env.Admin.HGet(t.Context(), env.Keys.Key(keys.IdempotencyRecord, "shop", "amy", "k"), "answer").Result()
		require.NoError(t, err)
		assert.NotContains(t, stored, "secret")
	})
}

func TestOnlyAResponseThatInvitesARepeatIsNotKept(t *testing.T) {
	t.Parallel()
	s := newShop(t, inMemory(t), config{}, func(w http.ResponseWriter, r *http.Request) {
		if status, _ := strconv.Atoi(r.URL.RawQuery); status != 200 {
			w.WriteHeader(status)
		}
	})
	for status, kept := range map[int]bool{
		200: true, 204: true, 402: true, 409: true, 408: false, 425: false, 429: false, 500: false, 503: false,
	} {
		c, before := call{keys: []string{fmt.Sprint(status)}, target: fmt.Sprint("/?", status)}, s.runs.Load()
		first, repeat := s.send(c), s.send(c)
		assert.Equal(t, []int{status, status}, []int{first.status, repeat.status})
		assert.Equal(t, kept, repeat.replayed(), status)
		assert.Equal(t, kept, s.runs.Load() == before+1, status)
	}
}

func TestAHandlerThatBreaksIsRunAgain(t *testing.T) {
	t.Parallel()
	var log redistest.Log
	s := newShop(t, inMemory(t, log.Attach), config{MaxResponseSize: 10}, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/exit":
			runtime.Goexit()
		case "/status":
			w.WriteHeader(42)
		case "/abort":
			panic(http.ErrAbortHandler)
		case "/sent":
			fmt.Fprint(w, "more than the limit")
		}
		fmt.Fprint(w, "half")
		panic("boom")
	})
	for range 2 {
		for _, target := range []string{"/panic", "/exit", "/status"} {
			s.send(call{keys: []string{target}, target: target}).isProblem(t, 500, "failed")
		}
		for _, target := range []string{"/abort", "/sent"} {
			require.Error(t, s.send(call{keys: []string{target}, target: target}).err, "the connection is broken off")
		}
	}
	assert.EqualValues(t, 10, s.runs.Load())
	assert.True(t, log.Has("panic: boom"))
	assert.True(t, log.Has("response_test.go"))
	assert.False(t, log.Has(http.ErrAbortHandler.Error()))
}

func TestAnOversizedResponseIsSentOnceAndNotRunAgain(t *testing.T) {
	t.Parallel()
	s := newShop(t, inMemory(t), config{MaxResponseSize: 4}, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/header" {
			w.Header().Set("Padding", strings.Repeat("x", 65<<10))
		}
		w.WriteHeader(http.StatusCreated)
		for _, letter := range r.URL.RawQuery {
			fmt.Fprintf(w, "%c", letter)
		}
	})
	for _, target := range []string{"/?abcd", "/?abcdefg", "/header?abc"} {
		c := call{keys: []string{target}, target: target}
		first, repeat := s.send(c), s.send(c)
		assert.Equal(t, 201, first.status)
		assert.Equal(t, target[strings.Index(target, "?")+1:], first.body)
		if target == "/?abcd" {
			assert.Equal(t, "abcd", repeat.body)
		} else {
			repeat.isProblem(t, 410, "processed, with status 201")
		}
	}
	assert.EqualValues(t, 3, s.runs.Load())
}

// held is a handler that waits to be let go. It answers with the number of its run.
type held struct {
	entered chan chan struct{}
	runs    atomic.Int64
}

func newHeld() *held { return &held{entered: make(chan chan struct{}, 1)} }

func (h *held) serve(w http.ResponseWriter, r *http.Request) {
	run, resume := h.runs.Add(1), make(chan struct{})
	h.entered <- resume
	select {
	case <-resume:
		fmt.Fprint(w, "run ", run)
	case <-r.Context().Done():
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}

func (h *held) start(ctx context.Context, s *shop) (finish func() reply) {
	done := make(chan reply, 1)
	go func() { done <- s.sendWithin(ctx, keyed("k")) }()
	resume := redistest.Receive(s.t, h.entered)
	return func() reply {
		close(resume)
		return redistest.Receive(s.t, done)
	}
}

func TestAClientThatGaveUpGets409AndThenTheResponse(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		h := newHeld()
		s, guarded := newShop(t, env.Client(t), config{}, h.serve), make(chan struct{})
		ctx, giveUp := context.WithCancel(t.Context())
		go func() {
			defer close(guarded)
			r := httptest.NewRequestWithContext(ctx, http.MethodPost, "/", nil)
			r.Header = http.Header{"Idempotency-Key": {"k"}, "Player": {"amy"}}
			s.Config.Handler.ServeHTTP(httptest.NewRecorder(), r)
		}()
		resume := redistest.Receive(t, h.entered)
		giveUp()

		conflict := s.send(keyed("k"))
		conflict.isProblem(t, 409, "in progress")
		assert.Equal(t, "1", conflict.header.Get("Retry-After"))
		close(resume)
		redistest.Receive(t, guarded)
		assert.Equal(t, "run 1", s.send(keyed("k")).body)
	})
}

func TestARequestThatWasTakenOverGetsTheStoredResponse(t *testing.T) {
	t.Parallel()
	env, h := redistest.NewEnv(t, redistest.All[0]), newHeld()
	s := newShop(t, env.Client(t), config{}, h.serve)
	late := h.start(t.Context(), s)
	env.Elapse(2 * time.Hour)
	assert.Equal(t, "run 2", h.start(t.Context(), s)().body)
	got := late()
	assert.Equal(t, "run 2", got.body)
	assert.True(t, got.replayed())
}

func TestAnOutageIs503ButAResponseThatWasMadeIsSent(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t, redistest.Timeout(5*time.Second))
		h := newHeld()
		s := newShop(t, client, config{}, h.serve)
		finish := h.start(t.Context(), s)
		proxy.Refuse()
		refused := s.send(keyed("new"))
		refused.isProblem(t, 503, "not processed")
		assert.Equal(t, "1", refused.header.Get("Retry-After"))
		assert.Equal(t, "run 1", finish().body)

		proxy.Accept()
		redistest.Eventually(t, "the response is stored", func() bool { return s.send(keyed("k")).replayed() })
		assert.EqualValues(t, 1, s.runs.Load())

		overloaded, refuse := env.OverloadedClient(t)
		refuse.Store(true)
		newShop(t, overloaded, config{}, nil).send(keyed("new")).isProblem(t, 503, "not processed")
	})
}

func TestAStoredAnswerThatIsNoResponseIs500(t *testing.T) {
	t.Parallel()
	env := redistest.NewEnv(t, redistest.All[0])
	s := newShop(t, env.Client(t), config{}, nil)
	s.send(keyed("k"))
	for _, answer := range []string{"=", "=4:http1:71:00:", "=4:http3:2009:999999999", "=5:other3:200", "=4:http3:2001:11:a1:5"} {
		record := env.Keys.Key(keys.IdempotencyRecord, "shop", "amy", "k")
		require.NoError(t, env.Admin.HSet(t.Context(), record, "answer", answer).Err())
		s.send(keyed("k")).isProblem(t, 500, "failed")
	}
	assert.EqualValues(t, 1, s.runs.Load())
}

func BenchmarkReplay(b *testing.B) {
	redistest.Bench(b, func(b *testing.B, env *redistest.Env) {
		var runs atomic.Int64
		handler := newGuard(b, env.Client(b), config{}).Middleware(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, "run ", runs.Add(1))
		}))
		send := func() string {
			w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(b.Context(), "POST", "/", strings.NewReader("a sword"))
			r.Header = http.Header{"Idempotency-Key": {`"k"`}, "Player": {"amy"}}
			handler.ServeHTTP(w, r)
			return w.Body.String()
		}
		send()
		b.SetParallelism(32)
		b.ResetTimer()
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				if got := send(); got != "run 1" {
					b.Error(got)
					return
				}
			}
		})
	})
}
