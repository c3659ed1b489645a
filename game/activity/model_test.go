package activity_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/game/activity"
	"github.com/redrally/redrally/internal/test/redistest"
)

const (
	modelPlayers = 12 // few enough for a HyperLogLog to be exact
	modelDays    = 100
)

// model says on which days, counted as by march, each player came.
type model [modelPlayers][modelDays]bool

func joinedOn(player int) int { return player % 3 }

func (m *model) count(keep func(player, day int) bool) (n int) {
	for player, days := range m {
		for day, active := range days {
			if active && keep(player, day) {
				n++
				break
			}
		}
	}
	return n
}

func (m *model) check(t *testing.T, log *activity.Log, random *rand.Rand) {
	t.Helper()
	from := random.IntN(modelDays)
	to := from + random.IntN(modelDays-from)
	want := m.count(func(_, day int) bool { return from <= day && day <= to })
	require.Equal(t, want, counted(t)(log.Range(t.Context(), march(from), march(to))), "days %d to %d", from, to)

	player := random.IntN(modelPlayers)
	var wantDays []time.Time
	for day := from; day <= to; day++ {
		if m[player][day] {
			wantDays = append(wantDays, midnight(march(day)))
		}
	}
	days, err := log.Calendar(t.Context(), fmt.Sprint(player), march(from), march(to))
	require.NoError(t, err)
	require.Equal(t, wantDays, days)

	cohort, n := random.IntN(3), []int{1, 2, 7, 29, 30, 60, 90}[random.IntN(7)]
	retention, err := log.Retention(t.Context(), march(cohort), n)
	require.NoError(t, err)
	require.Equal(t, activity.Retention{
		Joined:   int64(m.count(func(p, _ int) bool { return joinedOn(p) == cohort })),
		Returned: int64(m.count(func(p, day int) bool { return joinedOn(p) == cohort && day == cohort+n })),
	}, retention)
}

func TestRandomHistoriesAgreeWithAModel(t *testing.T) {
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
				env.SetTime(march(modelDays))
				log, random := open(t, env.Client(t), time.UTC, 0), rand.New(rand.NewPCG(seed, 0))
				var m model
				for range 150 {
					player := random.IntN(modelPlayers)
					day := joinedOn(player) + random.IntN(modelDays-2)
					m[player][day] = true
					visit := activity.Visit{Player: fmt.Sprint(player), At: march(day), Joined: march(joinedOn(player))}
					require.NoError(t, log.Record(t.Context(), visit))
					m.check(t, log, random)
				}
			})
		})
	}
}
