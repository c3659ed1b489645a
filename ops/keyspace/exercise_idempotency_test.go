package keyspace_test

import (
	"context"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/idempotency"
)

func exerciseIdempotency(t *trial) {
	ctx, request := t.Context(), idempotency.Request{Scope: "amy", Key: "k"}
	store := try(idempotency.New[int](t.client, idempotency.Config{Name: "s", WaitReplicas: t.replicas})).in(t)
	_, err := store.Do(ctx, request, func(context.Context) (int, error) { return 0, assert.AnError })
	require.ErrorIs(t, err, assert.AnError)
	for i := range 2 {
		assert.Equal(t, 1, try(store.Do(ctx, request, func(context.Context) (int, error) { return 1 + i, nil })).in(t))
	}
}
