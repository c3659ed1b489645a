package feed_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/redrally/redrally/game/feed"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/proc"
	"github.com/redrally/redrally/internal/test/redistest"
)

// take follows until it has n events, and returns their data and the last cursor.
func take(ctx context.Context, f *feed.Feed, after feed.Cursor, n int) (data []string, _ feed.Cursor, _ error) {
	ctx, cancel := context.WithTimeout(ctx, proc.Patience)
	defer cancel()
	for event, err := range f.Follow(ctx, channel, after) {
		if err != nil {
			return data, after, err
		}
		if data, after = append(data, event.Data), event.Cursor; len(data) == n {
			break
		}
	}
	return data, after, nil
}

func TestFollowersThatComeAndGoAllSeeOneOrder(t *testing.T) {
	const writers, each, followers = 8, 60, 12
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		cfg := feed.Config{MaxSize: writers * each}
		feeds := []*feed.Feed{newFeed(t, client, cfg), newFeed(t, env.Client(t), cfg)}
		start := head(t, feeds[0])

		group, ctx := errgroup.WithContext(t.Context())
		seen := make([][]string, followers)
		for i := range seen {
			group.Go(func() error {
				random := rand.New(rand.NewPCG(1, uint64(i)))
				for cursor := start; len(seen[i]) < writers*each; {
					data, last, err := take(ctx, feeds[i%2], cursor, min(1+random.IntN(80), writers*each-len(seen[i])))
					if err != nil {
						return err
					}
					seen[i], cursor = append(seen[i], data...), last
				}
				return nil
			})
		}
		for w := range writers {
			group.Go(func() error {
				for n := range each {
					if w == 0 && n%20 == 10 {
						proxy.CutSubscribers()
						proxy.DropReply(faultproxy.Any)
					}
					id := fmt.Sprint(w, "/", n)
					if _, err := feeds[w%2].Append(ctx, channel, feed.Message{ID: id, Data: id}); err != nil {
						return err
					}
				}
				return nil
			})
		}
		require.NoError(t, group.Wait())

		order := window(t, feeds[1])
		slices.Reverse(order)
		assert.Len(t, slices.Compact(slices.Sorted(slices.Values(order))), writers*each)
		for _, data := range seen {
			require.Equal(t, order, data)
		}
	})
}

func TestTenThousandFollowersShareOneSubscription(t *testing.T) {
	const followers = 10_000
	env := redistest.NewEnv(t, standalone[0])
	client, proxy := env.FaultyClient(t)
	f, writer := newFeed(t, client, feed.Config{}), newFeed(t, env.Client(t), feed.Config{})
	start := head(t, f)

	group, ctx := errgroup.WithContext(t.Context())
	join := func() error {
		data, _, err := take(ctx, f, start, 3)
		assert.Equal(t, numbers(1, 3), data)
		return err
	}
	group.Go(join)
	redistest.Eventually(t, "the first follower is live", func() bool {
		return f.LiveFollowers(channel) == 1 && subscribers(t, env) == 1
	})
	requests := proxy.Requests()
	for range followers - 1 {
		group.Go(join)
	}
	redistest.Eventually(t, "all are live", func() bool { return f.LiveFollowers(channel) == followers })
	assert.EqualValues(t, 1, subscribers(t, env))

	add(t, writer, numbers(1, 3)...)
	require.NoError(t, group.Wait())
	assert.Less(t, proxy.Requests()-requests, int64(followers/50), "only heartbeats and re-checks")
	redistest.Eventually(t, "the subscription has ended", func() bool { return subscribers(t, env) == 0 })
}

// The model is a slice of everything appended since the last loss of data.
func TestAgainstAModel(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		const size = 4
		type mark struct {
			cursor   feed.Cursor
			era, had int
		}
		client, random := env.Client(t), rand.New(rand.NewPCG(7, 7))
		f := newFeed(t, client, feed.Config{MaxSize: size})
		log, marks, era := []string{}, []mark{{cursor: head(t, f)}}, 0
		for range 150 {
			kept := log[max(0, len(log)-size):]
			switch op := random.IntN(20); {
			case op == 0:
				env.LoseData(t)
				log, era = []string{}, era+1
			case op < 11:
				id := strconv.Itoa(random.IntN(30))
				cursor, err := f.Append(t.Context(), channel, feed.Message{ID: id, Data: id})
				require.NoError(t, err)
				if !slices.Contains(log, id) {
					log = append(log, id)
				}
				marks = append(marks, mark{cursor: cursor, era: era, had: slices.Index(log, id) + 1})
			case op < 14:
				got := window(t, f)
				slices.Reverse(got)
				require.Equal(t, kept, got)
			default:
				m := marks[len(marks)-1-random.IntN(min(len(marks), 10))]
				r := follow(t, newFeed(t, client, feed.Config{}), m.cursor)
				if m.era == era && m.had >= len(log)-size {
					r.expect(log[m.had:]...)
				} else {
					r.expect(append([]string{gap}, kept...)...)
				}
				r.stop()
			}
		}
	})
}
