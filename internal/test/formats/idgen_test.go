package formats_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/idgen"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
)

// space has two node numbers.
var space = idgen.Config{
	Name: "items", Epoch: time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC),
	Bits: idgen.Bits{Time: 41, Node: 1, Sequence: 12}, Reserve: 10 * time.Minute,
}

func nextInSequence(t *testing.T, f *fixture) result[int64] {
	t.Helper()
	return of(of(idgen.NewSequence(f.client, idgen.SequenceConfig{Name: odd, BlockSize: 100})).must(t).Next(t.Context()))
}

func storeIDs(t *testing.T, f *fixture) {
	ctx := t.Context()
	require.NoError(t, idgen.CreateSequence(ctx, f.client, odd, 1<<50))
	nextInSequence(t, f).must(t)

	// The first lease makes the registry, and would wait out the reserve.
	f.at(-time.Hour)
	stop := background(t, func(ctx context.Context) { _, _ = idgen.LeaseSnowflake(ctx, f.client, space) })
	redistest.Eventually(t, "there is a registry", func() bool { return len(f.keysOf(keys.IDGenNodes)) > 0 })
	stop()

	f.at(-5 * time.Minute)
	of(idgen.LeaseSnowflake(ctx, f.client, space)).must(t)
	closed := of(idgen.LeaseSnowflake(ctx, f.client, space)).must(t)
	f.notes["last ID of the closed node"] = of(closed.Next()).must(t).String()
	require.NoError(t, closed.Close())
}

func useIDs(t *testing.T, f *fixture) {
	ctx := t.Context()
	nextInSequence(t, f).expect(f, "next in the sequence")

	other := space
	other.Bits.Sequence--
	require.ErrorIs(t, of(idgen.LeaseSnowflake(ctx, f.client, other)).err, redrally.ErrInvalid)
	layout := of(space.Layout()).must(t)
	last := of(idgen.ParseID(f.note("last ID of the closed node"))).must(t)
	parts := of(layout.Decode(last)).expect(f, "parts of an ID")
	next := of(of(idgen.LeaseSnowflake(ctx, f.client, space)).must(t).Next()).must(t)
	assert.Greater(t, next, last)
	assert.Equal(t, parts.Node, of(layout.Decode(next)).must(t).Node)
	require.ErrorIs(t, of(idgen.LeaseSnowflake(ctx, f.client, space)).err, idgen.ErrNoFreeNode)
}
