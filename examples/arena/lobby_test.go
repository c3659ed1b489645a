package main

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/game/matchmaking"
)

// Players only leave a match, so its record stays in Redis for as long as this takes.
func TestAMatchIsForgottenWithinMinutes(t *testing.T) {
	withIdleBackend(t, func(t *testing.T, b *backend) {
		ctx := t.Context()
		_, err := b.queue.Enqueue(ctx, matchmaking.Request{Mode: duelMode, Players: []string{"bob"}})
		require.NoError(t, err)
		token, err := b.login(ctx, "amy")
		require.NoError(t, err)
		require.NoError(t, alongside(ctx, b.run, func(ctx context.Context) error {
			_, err := b.findMatch(ctx, token)
			return err
		}))

		time.Sleep(3 * time.Minute)
		_, err = b.queue.Status(ctx, "amy")
		assert.ErrorIs(t, err, matchmaking.ErrNoTicket)
	})
}
