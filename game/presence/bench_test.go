package presence_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/redistest"
)

// BenchmarkTracker works on a tracker with many players online, all in one room.
func BenchmarkTracker(b *testing.B) {
	redistest.Bench(b, func(b *testing.B, env *redistest.Env) {
		size := 100_000
		if testing.Short() || !env.Real() {
			size = 1000
		}
		tracker := open(b, env.Client(b))
		players, beats := crowd(size, "lobby")
		for batch := range slices.Chunk(beats, 10_000) {
			require.NoError(b, tracker.Heartbeat(b.Context(), batch...))
		}

		b.Run("heartbeat of 1000", func(b *testing.B) {
			for i := 0; b.Loop(); i += 1000 {
				require.NoError(b, tracker.Heartbeat(b.Context(), beats[i%size:][:1000]...))
			}
		})
		b.Run("lookup of 200", func(b *testing.B) {
			for i := 0; b.Loop(); i += 200 {
				_, err := tracker.Lookup(b.Context(), players[i%size:][:200]...)
				require.NoError(b, err)
			}
		})
		b.Run("count", func(b *testing.B) {
			for b.Loop() {
				require.Equal(b, size, count(b, tracker, "lobby"))
			}
		})
		b.Run("page of 100", func(b *testing.B) {
			for b.Loop() {
				require.Len(b, members(b, tracker, "lobby", players[size/2], 100), 100)
			}
		})
	})
}
