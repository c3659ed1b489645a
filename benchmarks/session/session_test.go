package session_test

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/benchmarks/internal/compare"
	"github.com/redrally/redrally/game/session"
)

type profile struct {
	Region string
	Level  int
}

// BenchmarkCheck sets a whole check (hashing, both expiries, decoding the data)
// against the least that any session store does: one GET, with nothing decoded.
// In Redis, a check reads the clock and two fields. A script that does only that reaches 1.6 times a GET.
func BenchmarkCheck(b *testing.B) {
	const encoded = `{"Region":"eu-west","Level":42}`
	data := profile{Region: "eu-west", Level: 42}

	server := compare.NewRedis(b)
	rdb := server.GoRedis(b)
	open := func(client *redrally.Client) *session.Store[profile] {
		store, err := session.New[profile](client, session.Config{Name: "players"})
		require.NoError(b, err)
		return store
	}
	onGoRedis, onRueidis := open(server.OnGoRedis(b)), open(server.OnRueidis(b))
	grants := make([]session.Grant[profile], compare.Size(10_000, 100))
	for i := range grants {
		var err error
		grants[i], err = onGoRedis.Create(b.Context(), session.Login[profile]{Player: strconv.Itoa(i), Data: data})
		require.NoError(b, err)
		require.NoError(b, rdb.Set(b.Context(), grants[i].Token, encoded, time.Hour).Err())
	}

	for _, callers := range compare.Concurrency {
		b.Run(fmt.Sprintf("callers=%d", callers), func(b *testing.B) {
			ours := func(name string, store *session.Store[profile]) compare.Side {
				return compare.Calls(name, callers, func(ctx context.Context, _, n int) error {
					grant := &grants[n%len(grants)]
					got, err := store.Check(ctx, grant.Token)
					if err == nil && (got.Player != grant.Player || got.Data != data) {
						err = fmt.Errorf("the token of player %s opened %+v", grant.Player, got)
					}
					return err
				})
			}
			var target float64
			if callers == compare.Standard {
				target = 1.5
			}
			compare.Run(b, []compare.Side{
				ours("redrally on go-redis", onGoRedis),
				ours("redrally on rueidis", onRueidis),
				compare.Calls("bare GET on go-redis", callers, func(ctx context.Context, _, n int) error {
					got, err := rdb.Get(ctx, grants[n%len(grants)].Token).Result()
					if err == nil && got != encoded {
						err = fmt.Errorf("GET gave %q", got)
					}
					return err
				}),
			},
				compare.Target{Side: "redrally on go-redis", Over: "bare GET on go-redis", AtLeast: target},
				compare.Target{Side: "redrally on rueidis", Over: "bare GET on go-redis", AtLeast: target},
			)
		})
	}
}
