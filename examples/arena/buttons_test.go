package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
)

func post(t *testing.T, handler http.Handler, deadline string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", nil), httptest.NewRecorder()
	r.Header.Set(deadlineHeader, deadline)
	handler.ServeHTTP(w, r)
	return w
}

func TestARepeatNamesItsMatchAndAFullStreamIsNotBlamedOnRedis(t *testing.T) {
	withIdleBackend(t, func(t *testing.T, b *backend) {
		_, err := b.db.ExecContext(t.Context(), `INSERT INTO results VALUES (1, 'amy', 5, $1, 1), (1, 'bob', 25, $1, 1)`,
			time.Now().UnixMicro())
		require.NoError(t, err)

		mischief := &trouble{backend: b, workers: &supervisor{}, news: &journal{}}
		repeat := b.button(mischief.repeatMatch)
		for range b.rules.backlog {
			require.Equal(t, http.StatusNoContent, post(t, repeat, "").Code)
		}
		refusal := post(t, repeat, "")
		assert.Equal(t, http.StatusServiceUnavailable, refusal.Code)
		assert.Contains(t, refusal.Body.String(), "The stream is full")

		notes := mischief.news.recent()
		require.Len(t, notes, b.rules.backlog, "a refused repeat is not noted")
		assert.Contains(t, notes[0].Text, "bob +25, amy +5")
	})
}

func TestAPressActsAtOnceOrNotAtAll(t *testing.T) {
	withIdleBackend(t, func(t *testing.T, b *backend) {
		presses := 0
		button := b.button(func(context.Context) error { presses++; return nil })
		now := time.Now().UnixMilli()
		assert.Equal(t, http.StatusNoContent, post(t, button, fmt.Sprint(now+1000)).Code)
		assert.Contains(t, post(t, button, fmt.Sprint(now-1)).Body.String(), "too late")
		assert.Equal(t, 1, presses)
	})
}

func TestOverloadIs503AndIsRetriedOnlyAfterAPause(t *testing.T) {
	withIdleBackend(t, func(t *testing.T, b *backend) {
		answer := post(t, b.button(func(context.Context) error { return redrally.ErrOverloaded }), "")
		assert.Equal(t, http.StatusServiceUnavailable, answer.Code)
		assert.Equal(t, "1", answer.Header().Get("Retry-After"))
		assert.Contains(t, answer.Body.String(), "overloaded")

		ctx, cancel := context.WithTimeout(t.Context(), 5*retryAfter)
		defer cancel()
		tries := 0
		require.Error(t, poll(ctx, func() (bool, error) { tries++; return true, redrally.ErrOverloaded }))
		assert.InDelta(t, 7, tries, 4, "a pause is from half a second to one and a half")
	})
}

func TestHealthNamesTheDatabaseWhenItIsWhatFails(t *testing.T) {
	withIdleBackend(t, func(t *testing.T, b *backend) {
		assert.Equal(t, healthy, b.checkHealth(t.Context()))
		only, err := b.db.Conn(t.Context())
		require.NoError(t, err)
		defer only.Close()
		assert.Equal(t, databaseDown, b.checkHealth(t.Context()))
	})
}
