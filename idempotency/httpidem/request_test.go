package httpidem_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/idempotency/httpidem"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestEveryFormOfAKeyNamesTheSameRequest(t *testing.T) {
	t.Parallel()
	s, longest := newShop(t, inMemory(t), config{}, nil), strings.Repeat("k", 255)
	for i, forms := range [][]string{
		{"abc", `"abc"`, `  "abc" `, `"abc";v=1`},
		{"ABC", `"ABC"`},
		{`a\b c`, `"a\\b c"`},
		{`"a\",b"`, `"a\",b"`},
		{longest, `"` + longest + `"`},
	} {
		for _, key := range forms {
			assert.Equal(t, fmt.Sprintf("run %d: ", i+1), s.send(keyed(key)).body, key)
		}
	}
}

func TestAMissingOrMalformedKeyIs400(t *testing.T) {
	t.Parallel()
	const docs = "https://game.example/docs/repeats"
	strict, lenient := newShop(t, inMemory(t), config{DocsURL: docs}, nil), newShop(t, inMemory(t), config{Optional: true}, nil)
	for _, method := range []string{http.MethodPost, http.MethodPatch} {
		assert.Equal(t, docs, strict.send(call{method: method}).isProblem(t, 400, "is missing").Type)
		assert.Equal(t, 200, lenient.send(call{method: method}).status)
	}
	for _, c := range []struct {
		fault string
		keys  []string
	}{
		{"empty", []string{""}}, {"empty", []string{`""`}}, {"2 times", []string{"a", "a"}},
		{"comma", []string{"a, b"}}, {"quote", []string{`a"`}}, {"ASCII", []string{"“smart”"}},
		{"not one quoted", []string{`"a`}}, {"not one quoted", []string{`"a", "b"`}}, {"not one quoted", []string{`"a\b"`}},
		{"256 bytes", []string{strings.Repeat("k", 256)}},
	} {
		strict.send(keyed(c.keys...)).isProblem(t, 400, c.fault)
		lenient.send(keyed(c.keys...)).isProblem(t, 400, c.fault)
	}
	assert.Zero(t, strict.runs.Load())
	assert.EqualValues(t, 2, lenient.runs.Load())
}

func TestOtherMethodsPass(t *testing.T) {
	t.Parallel()
	s := newShop(t, inMemory(t), config{}, nil)
	for _, method := range []string{"GET", "HEAD", "OPTIONS", "PUT", "DELETE"} {
		for _, keys := range [][]string{nil, {"k"}, {"k"}} {
			assert.Equal(t, 200, s.send(call{method: method, keys: keys}).status)
		}
	}
	assert.EqualValues(t, 15, s.runs.Load())
}

func TestAKeyBelongsToOneRequestOfOnePlayer(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		s, k := newShop(t, env.Client(t), config{}, nil), []string{"k"}
		require.Equal(t, "run 1: 78", s.send(call{keys: k, target: "/buy?n=1", body: "x"}).body)
		for _, other := range []call{
			{keys: k, target: "/buy?n=1", body: "x", method: http.MethodPatch},
			{keys: k, target: "/sell?n=1", body: "x"},
			{keys: k, target: "/buy?n=2", body: "x"},
			{keys: k, target: "/buy?n=1", body: "y"},
			{keys: k, target: "/buy?n=1x"},
		} {
			s.send(other).isProblem(t, 422, "another method, URL or body")
		}
		assert.Equal(t, "run 2: 78", s.send(call{keys: k, target: "/buy?n=1", body: "x", player: "bob"}).body)
		env.AssertKeysDeclared(t)
	})
}

func TestABodyThatIsTooLargeOrCutShortRunsNothing(t *testing.T) {
	t.Parallel()
	s := newShop(t, inMemory(t), config{MaxRequestSize: 4}, nil)
	s.send(call{keys: []string{"k"}, body: "12345"}).isProblem(t, 413, "4 bytes")

	w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), "POST", "/", iotest.ErrReader(io.ErrUnexpectedEOF))
	r.Header.Set("Idempotency-Key", "k")
	s.Config.Handler.ServeHTTP(w, r)
	assert.Equal(t, 400, w.Code)
	assert.Equal(t, "run 1: 31323334", s.send(call{keys: []string{"k"}, body: "1234"}).body)
}

func TestWhatScopeMayDo(t *testing.T) {
	t.Parallel()
	var log redistest.Log
	s := newShop(t, inMemory(t, log.Attach), config{Scope: func(r *http.Request) (string, error) {
		body, _ := io.ReadAll(r.Body)
		switch string(body) {
		case "unknown":
			return "amy", errors.New("a secret")
		case "outage":
			return "", redrally.ErrUnavailable
		case "panic":
			panic("a secret")
		case "nil error":
			return "", (*url.Error)(nil)
		}
		return string(body), nil
	}}, nil)
	for body, status := range map[string]int{
		"unknown": 401, "": 401, "outage": 503, "panic": 500, "nil error": 500, strings.Repeat("long", 300): 500,
	} {
		got := s.send(call{keys: []string{"k"}, body: body})
		got.isProblem(t, status, "")
		assert.NotContains(t, got.body, "secret")
	}
	assert.True(t, log.Has("panic: a secret"))
	assert.Equal(t, "run 1: 61", s.send(call{keys: []string{"k"}, body: "a"}).body, "the handler reads the body again")
}

func TestABadSettingIsRefusedByName(t *testing.T) {
	t.Parallel()
	client, scope := inMemory(t), func(*http.Request) (string, error) { return "amy", nil }
	for field, cfg := range map[string]config{
		"Name": {Scope: scope}, "Scope": {Name: "n"},
		"DocsURL":         {Name: "n", Scope: scope, DocsURL: "http://a b\n"},
		"MaxRequestSize":  {Name: "n", Scope: scope, MaxRequestSize: -1},
		"MaxResponseSize": {Name: "n", Scope: scope, MaxResponseSize: 1 << 30},
		"TTL":             {Name: "n", Scope: scope, TTL: -1},
		"Lease":           {Name: "n", Scope: scope, Lease: 1},
		"RunTimeout":      {Name: "n", Scope: scope, RunTimeout: -1},
		"WaitReplicas":    {Name: "n", Scope: scope, WaitReplicas: -1},
	} {
		_, err := httpidem.New(client, cfg)
		require.ErrorIs(t, err, redrally.ErrInvalid)
		require.ErrorContains(t, err, "Config."+field)
	}
}
