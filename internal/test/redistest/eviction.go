package redistest

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/kit/keys"
)

// RunEvictions runs test on [Pair] for each of a pattern's families of keys but those
// excepted, so that a new family cannot be left out.
func RunEvictions(t *testing.T, pattern string, test func(t *testing.T, env *Env, lost *keys.Family), except ...*keys.Family) {
	t.Helper()
	for _, family := range keys.All() {
		if family.Pattern != pattern || family.Type == keys.Channel || slices.Contains(except, family) {
			continue
		}
		_, name, _ := strings.Cut(family.Layout, "}:")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			RunOn(t, Pair, func(t *testing.T, env *Env) { test(t, env, family) })
		})
	}
}

// Evict removes the namespace's keys of one family, and fails the test if there are none.
func (e *Env) Evict(tb testing.TB, family *keys.Family) {
	tb.Helper()
	found := slices.DeleteFunc(e.AllKeys(tb), func(key string) bool { return keys.Lookup(key) != family })
	require.NotEmpty(tb, found, "keys like %s", family.Layout)
	for _, key := range found {
		require.NoError(tb, e.Admin.Del(tb.Context(), key).Err())
	}
}
