package record_test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/record"
)

var (
	modelIDs    = []string{"a", "a b", "a!", "a:b", "ab", "{x}", "é", "z\n"}
	modelTexts  = []string{"", "a", "a b", "a:b", "ab", "\x00<é\"", "b", "c", "d"}
	modelLevels = []int64{math.MinInt64, -1e9, -5, 0, 2, 10, 999_999_999, 1 << 53, 1 << 62, math.MaxInt64}
)

// model is a store as plain maps, and a real one that must agree with it.
type model struct {
	*testing.T
	random   *rand.Rand
	store    *store
	unique   bool
	values   map[string]profile
	versions map[string]int64 // of deleted records too
}

func pick[T any](m *model, from []T) T { return from[m.random.IntN(len(from))] }

func (m *model) anyProfile() profile {
	p := profile{Nick: pick(m, modelTexts), Level: pick(m, modelLevels)}
	for range m.random.IntN(4) {
		p.Guilds = append(p.Guilds, pick(m, modelTexts))
	}
	return p
}

// save expects a write that returned err to have been refused only for a nickname.
func (m *model) save(id string, p profile, version int64, err error) {
	for other, held := range m.values {
		if m.unique && other != id && p.Nick != "" && held.Nick == p.Nick {
			require.ErrorIs(m, err, record.ErrTaken)
			return
		}
	}
	require.NoError(m, err)
	m.values[id], m.versions[id] = p, version
}

func (m *model) write(id string) {
	ctx, p, present := m.Context(), m.anyProfile(), m.versions[id]
	version := max(1, present+m.random.Int64N(5)-1)
	switch m.random.IntN(8) {
	case 0, 1, 2:
		if err := m.store.Put(ctx, id, p, version); version > present {
			m.save(id, p, version, err)
		} else {
			require.NoError(m, err)
		}
	case 3:
		require.NoError(m, m.store.Delete(ctx, id, version))
		if version > present {
			delete(m.values, id)
			m.versions[id] = version
		}
	case 4:
		require.NoError(m, m.store.Remove(ctx, id))
		if _, exists := m.values[id]; exists {
			delete(m.values, id)
			m.versions[id]++
		}
	case 5:
		p.Level = m.values[id].Level
		m.save(id, p, present+1, only(m.store.Update(ctx, id, func(stored *profile) error {
			stored.Nick, stored.Guilds = p.Nick, p.Guilds
			return nil
		})))
	default:
		next := m.values[id]
		got, err := m.store.Add(ctx, id, record.Increment{Field: "level", By: p.Level})
		if sum := new(big.Int).Add(big.NewInt(next.Level), big.NewInt(p.Level)); sum.IsInt64() {
			next.Level = sum.Int64()
			m.save(id, next, present+1, err)
			require.Equal(m, next.Level, got)
		} else {
			require.ErrorIs(m, err, record.ErrOutOfRange)
		}
	}
}

func (m *model) read(id string) {
	got, err := m.store.Get(m.Context(), id)
	if value, exists := m.values[id]; exists {
		require.NoError(m, err)
		require.Equal(m, record.Record[profile]{ID: id, Value: value, Version: m.versions[id]}, got)
	} else {
		require.ErrorIs(m, err, record.ErrNotFound)
	}
}

func (m *model) query() {
	from, to, text := pick(m, modelLevels[:6]), pick(m, modelLevels[3:]), pick(m, modelTexts)
	q := record.Query{Index: "level", From: from, To: to}
	matches := func(p profile) bool { return from <= p.Level && p.Level <= to }
	order := func(a, b profile) int { return cmp.Compare(a.Level, b.Level) }
	switch inRange := matches; m.random.IntN(3) {
	case 0:
		q.Index, q.Equal = "by guild", []any{text}
		matches = func(p profile) bool { return inRange(p) && slices.Contains(p.Guilds, text) }
	case 1:
		q = record.Query{Index: "nick", To: text}
		matches = func(p profile) bool { return p.Nick <= text }
		order = func(a, b profile) int { return cmp.Compare(a.Nick, b.Nick) }
	}
	q.Descending, q.Limit = m.random.IntN(2) == 0, 1+m.random.IntN(4)

	want := slices.DeleteFunc(slices.Sorted(maps.Keys(m.values)), func(id string) bool { return !matches(m.values[id]) })
	slices.SortStableFunc(want, func(a, b string) int { return order(m.values[a], m.values[b]) })
	if q.Descending {
		slices.Reverse(want)
	}
	require.Equal(m, append([]string(nil), want...), find(m, m.store, q), "%+v", q)
}

func TestAnyHistoryAgreesWithAModel(t *testing.T) {
	t.Parallel()
	for seed, shards := range []int{1, 5} {
		t.Run(fmt.Sprintf("seed=%d,shards=%d", seed, shards), func(t *testing.T) {
			t.Parallel()
			redistest.RunOn(t, redistest.Real, func(t *testing.T, env *redistest.Env) {
				nick := byNick
				nick.Unique = shards == 1
				m := &model{
					T: t, random: rand.New(rand.NewPCG(uint64(seed), uint64(len(env.String())))), unique: nick.Unique,
					store:  open(t, env.Client(t), record.Config{Shards: shards, Indexes: []record.Index{nick, byLevel, byGuild}}),
					values: map[string]profile{}, versions: map[string]int64{},
				}
				for range 200 {
					id := pick(m, modelIDs)
					m.write(id)
					m.read(id)
					m.query()
				}
				assertSound(t, m.store, len(m.values))
				env.AssertKeysDeclared(t)
			})
		})
	}
}
