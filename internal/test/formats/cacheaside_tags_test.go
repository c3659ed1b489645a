package formats_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/cacheaside"
)

func storeTagged(t *testing.T, f *fixture) {
	ctx, c := t.Context(), openCaches(t, f)
	of(c.profiles.WithTags(odd, "season").Get(ctx, odd, giving(profile{odd, 7}))).must(t)
	_, err := c.profiles.WithTags(odd).Get(ctx, "nobody", func(context.Context) (profile, error) {
		return profile{}, cacheaside.ErrNotFound
	})
	require.ErrorIs(t, err, cacheaside.ErrNotFound)
	require.NoError(t, c.lasting.WithTags("season").Set(ctx, "today", odd))
	require.NoError(t, c.lasting.WithTags("ended").Set(ctx, "yesterday", odd))
	require.NoError(t, cacheaside.InvalidateTags(ctx, f.client, "ended"))
}

func useTagged(t *testing.T, f *fixture) {
	ctx, c := t.Context(), openCaches(t, f)
	of(c.profiles.Get(ctx, odd, down)).expect(f, "through the cache")
	of(c.profiles.WithTags("season", odd).Get(ctx, odd, down)).expect(f, "through a view")
	require.ErrorIs(t, of(c.profiles.Get(ctx, "nobody", down)).err, cacheaside.ErrNotFound)
	require.ErrorIs(t, of(c.lasting.Get(ctx, "yesterday", down)).err, errSourceDown)

	require.NoError(t, cacheaside.InvalidateTags(ctx, f.client, odd))
	for _, key := range []string{odd, "nobody"} {
		require.ErrorIs(t, of(c.profiles.Get(ctx, key, down)).err, errSourceDown)
	}
	of(c.lasting.Get(ctx, "today", down)).expect(f, "with another tag")
}
