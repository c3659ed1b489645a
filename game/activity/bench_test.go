package activity_test

import (
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/game/activity"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
)

func BenchmarkRecord(b *testing.B) {
	redistest.Bench(b, func(b *testing.B, env *redistest.Env) {
		log, now := open(b, env.Client(b), time.UTC, 0), time.Now()
		var next atomic.Int64
		b.SetParallelism(32)
		b.ResetTimer()
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				visit := activity.Visit{Player: strconv.FormatInt(next.Add(1)%100_000, 10), At: now, Joined: now.AddDate(0, 0, -7)}
				if err := log.Record(b.Context(), visit); err != nil {
					b.Error(err)
					return
				}
			}
		})
	})
}

// BenchmarkRange unites counters that are sparse and dense, since Redis merges them differently.
func BenchmarkRange(b *testing.B) {
	redistest.Bench(b, func(b *testing.B, env *redistest.Env) {
		log := open(b, env.Client(b), time.UTC, 1100)
		// From the second day of one month to the last but one of another: 96 counters.
		from := time.Date(time.Now().Year()+1, time.July, 2, 0, 0, 0, 0, time.UTC)
		to := from.AddDate(3, 0, -3)
		for _, size := range []int{1000, 20_000} {
			players := make([]string, size)
			for i := range players {
				players[i] = strconv.Itoa(i)
			}
			seed := env.Keys.Key(keys.ActivityDay, "logins", "seed")
			require.NoError(b, env.Admin.PFAdd(b.Context(), seed, players).Err())
			for d := from; !d.After(to); d = d.AddDate(0, 0, 1) {
				day := env.Keys.Key(keys.ActivityDay, "logins", d.Format(time.DateOnly))
				month := env.Keys.Key(keys.ActivityMonth, "logins", d.Format("2006-01"))
				require.NoError(b, env.Admin.Copy(b.Context(), seed, day, 0, true).Err())
				require.NoError(b, env.Admin.Copy(b.Context(), seed, month, 0, true).Err())
			}
			for name, end := range map[string]time.Time{"week": from.AddDate(0, 0, 6), "three years": to} {
				b.Run(name+" of "+strconv.Itoa(size), func(b *testing.B) {
					for b.Loop() {
						require.InEpsilon(b, size, counted(b)(log.Range(b.Context(), from, end)), 0.03)
					}
				})
			}
		}
	})
}
