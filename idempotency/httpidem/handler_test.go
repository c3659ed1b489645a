package httpidem_test

import (
	"bytes"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/redistest"
)

func TestAHandlerThatIsCutShortIsKeptOnlyIfItSaysThatItSucceeded(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		s := newShop(t, env.Client(t), config{RunTimeout: time.Millisecond}, func(w http.ResponseWriter, r *http.Request) {
			<-r.Context().Done()
			if status, err := strconv.Atoi(r.URL.RawQuery); err == nil {
				w.WriteHeader(status)
			}
		})
		for range 2 {
			s.send(keyed("silent")).isProblem(t, 503, "interrupted")
		}
		assert.EqualValues(t, 2, s.runs.Load())
		for status, kept := range map[int]bool{200: true, 303: true, 400: false, 499: false} {
			c := call{keys: []string{fmt.Sprint(status)}, target: fmt.Sprint("/?", status)}
			first, repeat := s.send(c), s.send(c)
			assert.Equal(t, []int{status, status}, []int{first.status, repeat.status})
			assert.Equal(t, kept, repeat.replayed(), status)
		}
	})
}

func TestARefusalWithRetryAfterIsNotKept(t *testing.T) {
	t.Parallel()
	s := newShop(t, inMemory(t), config{}, func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.URL.RawQuery)
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(status)
	})
	for status, kept := range map[int]bool{202: true, 409: false, 413: false} {
		c := call{keys: []string{fmt.Sprint(status)}, target: fmt.Sprint("/?", status)}
		assert.Equal(t, status, s.send(c).status)
		assert.Equal(t, kept, s.send(c).replayed(), status)
	}
}

func TestAHandlerMaySetItsDeadlines(t *testing.T) {
	t.Parallel()
	s := newShop(t, inMemory(t), config{}, func(w http.ResponseWriter, _ *http.Request) {
		control := http.NewResponseController(w)
		assert.NoError(t, control.SetReadDeadline(time.Time{}))
		assert.NoError(t, control.SetWriteDeadline(time.Unix(1, 0)))
		_, _, err := control.Hijack()
		assert.ErrorIs(t, err, http.ErrNotSupported)
		fmt.Fprint(w, "done")
	})
	require.Error(t, s.send(keyed("k")).err, "the deadline has reached the connection")
	assert.Equal(t, "done", s.send(keyed("k")).body)
}

// post is amy's request with the key "k", for a handler that is called without a server.
func post(t *testing.T, contentType, body string) *http.Request {
	t.Helper()
	r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(body))
	r.Header = http.Header{"Idempotency-Key": {"k"}, "Player": {"amy"}, "Content-Type": {contentType}}
	return r
}

func (s *shop) serve(r *http.Request) reply {
	w := httptest.NewRecorder()
	s.Config.Handler.ServeHTTP(w, r)
	return reply{status: w.Code, header: w.Header(), body: w.Body.String()}
}

func TestTheFilesOfAnUploadAreRemoved(t *testing.T) {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	file, err := form.CreateFormFile("replay", "match.bin")
	require.NoError(t, err)
	fmt.Fprint(file, "more than fits in memory")
	require.NoError(t, form.Close())

	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	files := func() []os.DirEntry {
		entries, err := os.ReadDir(temp)
		assert.NoError(t, err)
		return entries
	}
	s := newShop(t, inMemory(t), config{Scope: func(r *http.Request) (string, error) {
		return "amy", r.ParseMultipartForm(1)
	}}, func(_ http.ResponseWriter, r *http.Request) {
		assert.NoError(t, r.ParseMultipartForm(1))
		assert.NotEmpty(t, files())
	})
	assert.Equal(t, 200, s.serve(post(t, form.FormDataContentType(), body.String())).status)
	assert.Empty(t, files())
}

func TestABodyThatWasReadBeforeTheGuardRunsNothing(t *testing.T) {
	t.Parallel()
	var log redistest.Log
	s := newShop(t, inMemory(t, log.Attach), config{}, nil)
	const sword = "item=sword"
	for _, length := range []int64{int64(len(sword)), -1} {
		r := post(t, "application/x-www-form-urlencoded", sword)
		r.ContentLength = length
		require.NoError(t, r.ParseForm())
		s.serve(r).isProblem(t, 500, "failed")
	}
	assert.True(t, log.Has("read the body"))
	assert.Zero(t, s.runs.Load())

	r := post(t, "application/x-www-form-urlencoded", "")
	r.Header.Set("Content-Encoding", "gzip") // and outer middleware has unpacked it
	r.ContentLength = 20
	assert.Equal(t, "run 1: ", s.serve(r).body)
}

func TestABodyThatIsDeclaredTooLargeIsNotRead(t *testing.T) {
	t.Parallel()
	s := newShop(t, inMemory(t), config{MaxRequestSize: 4}, nil)
	r := post(t, "text/plain", "12345")
	r.Body = io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF))
	s.serve(r).isProblem(t, 413, "4 bytes")

	r = post(t, "text/plain", "12345")
	r.ContentLength = -1
	s.serve(r).isProblem(t, 413, "4 bytes")
}
