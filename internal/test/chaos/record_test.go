//go:build chaos

package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/chaos/workload"
	"github.com/redrally/redrally/record"
)

var recordWorkload = workload.Workload{
	Name: "record", Run: recordRun, Check: recordCheck,
	Sabotages: []workload.Sabotage{
		{Name: "add twice", Want: "at most"},
		{Name: "add nothing", Want: "at least"},
		{Name: "bypass the index", Want: "differ from its fields"},
	},
}

const recordPlayers = 8

type recordProfile struct {
	Nick  string `redis:"nick"`
	Coins int64  `redis:"coins"`
}

// recordEarn gives a player one coin, by Add or by an Update that also takes a nickname.
var recordEarn = workload.Op[string, workload.None]("earn")

func recordOpen(env *workload.Env) (*record.Store[recordProfile], error) {
	return record.New[recordProfile](env.Client, record.Config{
		Name: "profiles", WaitReplicas: env.Replicas,
		Indexes: []record.Index{{Name: "nick", Fields: []string{"nick"}, Unique: true}, {Name: "coins", Fields: []string{"coins"}}},
	})
}

func recordRun(ctx context.Context, env *workload.Env) error {
	store, err := recordOpen(env)
	for random := env.Rand(0); err == nil && workload.Pace(ctx, random, 50*time.Millisecond); {
		player := fmt.Sprint(random.IntN(recordPlayers))
		_, err = recordEarn.Do(env, player, func() (none workload.None, _ error) {
			return none, recordEarnCoin(ctx, env, store, random, player)
		})
		if err == nil {
			env.Progressed()
		} else if errors.Is(err, redrally.ErrDataLost) {
			err = store.Repair(ctx)
		}
		err = inexcusable(ctx, err, record.ErrTaken)
	}
	return err
}

func recordEarnCoin(
	ctx context.Context, env *workload.Env, store *record.Store[recordProfile], random *rand.Rand, player string,
) (err error) {
	inc := record.Increment{ID: keys.NewToken(), Field: "coins", By: 1}
	switch {
	case env.Sabotage == "add twice":
		inc.By = 2
	case env.Sabotage == "add nothing":
		inc.By = 0
	case env.Sabotage == "bypass the index":
		_, err = store.Add(ctx, player, inc)
		return errors.Join(err, env.Admin.HSet(ctx, env.Keys.Key(keys.RecordHash, "profiles", "0", player), "nick", inc.ID).Err())
	case random.IntN(2) == 0:
		nick := fmt.Sprint(random.IntN(2 * recordPlayers))
		_, err = store.Update(ctx, player, func(p *recordProfile) error {
			p.Nick, p.Coins = nick, p.Coins+1
			return nil
		})
		return err
	}
	for range 2 { // as a caller does that is unsure of the first
		_, err = store.Add(ctx, player, inc)
	}
	return err
}

// recordCheck holds the coins to the journal, and the indexes to the records.
func recordCheck(ctx context.Context, env *workload.Env, h *workload.History) error {
	store, err := recordOpen(env)
	if err != nil {
		return err
	}
	var found workload.Findings
	evicted := len(h.Of(workload.Eviction)) > 0 // nothing else can part a record from its entries or receipts
	for player, calls := range groupCalls(recordEarn.Calls(h), itself) {
		got, err := store.Get(ctx, player)
		if err != nil && !errors.Is(err, record.ErrNotFound) {
			return err
		}
		var least, most int64
		for _, call := range calls {
			if call.Err == nil && !h.MayForgetAcknowledged(call.Span, h.End) {
				least++
			}
			// A refusal is final for as long as Redis remembers it.
			if refused := call.Err != nil && strings.Contains(call.Err.Error(), record.ErrTaken.Error()); !refused || !h.Lossless() {
				most++
			}
		}
		if coins := got.Value.Coins; coins < least {
			found.Addf("player %s has %d coins, and earned at least %d", player, coins, least)
		} else if coins > most && !evicted {
			found.Addf("player %s has %d coins, and earned at most %d", player, coins, most)
		}
	}

	if evicted {
		// Where every list of the records was lost, two of them can have taken one nickname.
		if err := store.Repair(ctx); err != nil {
			return errors.Join(workload.Unexpected(err, record.ErrTaken), found.Err())
		}
	}
	report, err := store.Check(ctx)
	for _, problem := range report.Problems {
		found.Addf("player %s in the index %q: %s", problem.ID, problem.Index, problem.Detail)
	}
	return errors.Join(err, found.Err())
}
