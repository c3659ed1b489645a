package record_test

import (
	"cmp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/record"
)

func TestMain(m *testing.M) { redistest.Main(m) }

type profile struct {
	Nick   string    `redis:"nick"`
	Level  int64     `redis:"level"`
	Coins  int64     `redis:"coins"`
	Rating float64   `redis:"rating"`
	Seen   time.Time `redis:"seen"`
	Guilds []string  `redis:"guilds"`
}

type store = record.Store[profile]

var (
	byNick   = record.Index{Name: "nick", Fields: []string{"nick"}, Unique: true}
	byLevel  = record.Index{Name: "level", Fields: []string{"level"}}
	byGuild  = record.Index{Name: "by guild", Fields: []string{"guilds", "level"}}
	standard = record.Config{Indexes: []record.Index{byNick, byLevel, byGuild}}

	noon = time.Date(2026, time.March, 4, 12, 0, 0, 0, time.UTC)

	// withMiniredis is for tests of what does not depend on the driver.
	withMiniredis = append(redistest.All[:1:1], redistest.Pair...)
)

func openAs[T any](tb testing.TB, client *redrally.Client, cfg record.Config) *record.Store[T] {
	tb.Helper()
	cfg.Name = cmp.Or(cfg.Name, "profiles")
	s, err := record.New[T](client, cfg)
	require.NoError(tb, err)
	return s
}

func open(tb testing.TB, client *redrally.Client, cfg record.Config) *store {
	tb.Helper()
	return openAs[profile](tb, client, cfg)
}

func get[T any](tb testing.TB, s *record.Store[T], id string) record.Record[T] {
	tb.Helper()
	got, err := s.Get(tb.Context(), id)
	require.NoError(tb, err)
	return got
}

// find returns the IDs on all of a query's pages.
func find[T any](tb testing.TB, s *record.Store[T], q record.Query) (ids []string) {
	tb.Helper()
	for {
		page, err := s.Find(tb.Context(), q)
		require.NoError(tb, err)
		for _, r := range page.Records {
			ids = append(ids, r.ID)
		}
		if q.After = page.Next; q.After == "" {
			return ids
		}
		require.Len(tb, page.Records, cmp.Or(q.Limit, 100), "only the last page is short")
	}
}

func equal(index string, values ...any) record.Query {
	return record.Query{Index: index, Equal: values}
}

func player(n int) string { return "p" + strconv.Itoa(1_000_000+n) }

// fill stores players whose level is their number.
func fill(tb testing.TB, s *store, count int) (ids []string) {
	tb.Helper()
	var group errgroup.Group
	group.SetLimit(64)
	for n := range count {
		ids = append(ids, player(n))
		group.Go(func() error { return s.Put(tb.Context(), player(n), profile{Nick: player(n), Level: int64(n)}, 1) })
	}
	require.NoError(tb, group.Wait())
	return ids
}

func assertSound[T any](tb testing.TB, s *record.Store[T], records int) {
	tb.Helper()
	report, err := s.Check(tb.Context())
	require.NoError(tb, err)
	assert.Equal(tb, record.Report{Records: records}, report)
}

func key(env *redistest.Env, family *keys.Family, rest ...string) string {
	return env.Keys.Key(family, append([]string{"profiles", "0"}, rest...)...)
}

// assertNothingIndexed wants only the entry by which each key shows that it is not lost.
func assertNothingIndexed(t *testing.T, env *redistest.Env) {
	t.Helper()
	ctx := t.Context()
	assert.Equal(t, []string{""}, env.Admin.ZRange(ctx, key(env, keys.RecordIndex), 0, -1).Val())
	assert.Equal(t, []string{""}, env.Admin.HKeys(ctx, key(env, keys.RecordLedger)).Val())
	assert.Equal(t, []string{""}, env.Admin.ZRange(ctx, key(env, keys.RecordDeadlines), 0, -1).Val())
}

func earn(p *profile) error {
	p.Coins++
	return nil
}

func only[T any](_ T, err error) error { return err }
