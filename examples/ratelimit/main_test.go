package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/inmemory"
)

func TestEachPlanGetsItsOwnLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		require.NoError(t, run(t.Context(), &out, ""))
		assert.Equal(t, `free-key /scores: 200 OK, 2 left
free-key /scores: 200 OK, 1 left
free-key /scores: 200 OK, 0 left
free-key /scores: 429 Too Many Requests
free-key /export: 400 Bad Request
paid-key /export: 200 OK, 40 left
made-up /scores: 401 Unauthorized
two minutes later
free-key /scores: 200 OK, 0 left
`, out.String())
	})
}

func TestAnAnswerToAKeyMayNotBeCached(t *testing.T) {
	redis, err := inmemory.Start()
	require.NoError(t, err)
	defer redis.Close()
	client, err := redis.Client(redrally.Config{})
	require.NoError(t, err)
	api, err := newAPI(client)
	require.NoError(t, err)

	r, w := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/scores", nil), httptest.NewRecorder()
	r.Header.Set("X-API-Key", "paid-key")
	api.ServeHTTP(w, r)
	assert.Equal(t, http.StatusOK, w.Code)
	assert.Equal(t, "no-store", w.Header().Get("Cache-Control"))
}

func TestAWrongAddressIsShownItsForm(t *testing.T) {
	for _, listen := range []string{"8080", "http://localhost"} {
		assert.ErrorContains(t, run(t.Context(), io.Discard, listen), "-listen must be a host and a port")
	}
}
