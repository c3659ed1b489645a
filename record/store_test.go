package record_test

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/record"
)

func TestEveryKindOfFieldReadsPlainlyAndComesBack(t *testing.T) {
	t.Parallel()
	type stamps struct {
		At time.Time `redis:"at"`
	}
	type everything struct {
		stamps
		Text    string         `redis:"text,omitempty"`
		Least   int64          `redis:"least"`
		Most    uint64         `redis:"most"`
		Ratio   float32        `redis:"ratio"`
		On      bool           `redis:"on"`
		Raw     []byte         `redis:"raw"`
		Tags    []string       `redis:"tags"`
		Items   map[string]int `redis:"items"`
		Skipped string         `redis:"-"`
	}
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		s := openAs[everything](t, env.Client(t), record.Config{})
		value := everything{
			stamps{noon.Add(5)}, "zoë \x00", math.MinInt64, math.MaxUint64, 0.1, true, []byte{255, 0},
			[]string{"a", "b,c"}, map[string]int{"sword": 1}, "",
		}
		require.NoError(t, s.Put(t.Context(), "amy", value, 7))
		assert.Equal(t, record.Record[everything]{ID: "amy", Value: value, Version: 7}, get(t, s, "amy"))

		stored := env.Admin.HGetAll(t.Context(), key(env, keys.RecordHash, "amy")).Val()
		delete(stored, "_created")
		assert.Equal(t, map[string]string{
			"_version": "7", "at": "2026-03-04T12:00:00.000000005Z", "text": "zoë \x00", "least": "-9223372036854775808",
			"most": "18446744073709551615", "ratio": "0.1", "on": "1", "raw": "\xff\x00", "tags": `["a","b,c"]`, "items": `{"sword":1}`,
		}, stored)

		part, err := s.Get(t.Context(), "amy", "on", "tags")
		require.NoError(t, err)
		assert.Equal(t, everything{On: true, Tags: value.Tags}, part.Value)

		require.NoError(t, env.Admin.HSet(t.Context(), key(env, keys.RecordHash, "amy"), "least", "few").Err())
		require.ErrorIs(t, only(s.Get(t.Context(), "amy")), redrally.ErrUnreadable)
		require.ErrorIs(t, only(s.Add(t.Context(), "amy", record.Increment{Field: "least"})), redrally.ErrUnreadable)
		env.AssertKeysDeclared(t)
	})
}

func TestLateVersionsDoNotBringADeletedRecordBack(t *testing.T) {
	t.Parallel()
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		ctx, s := t.Context(), open(t, env.Client(t), standard)
		put := func(version int64) {
			require.NoError(t, s.Put(ctx, "amy", profile{Nick: "Amy", Level: version, Guilds: []string{"red"}}, version))
		}
		put(1)
		put(3)
		require.NoError(t, s.Delete(ctx, "amy", 4))
		put(2)
		put(3)
		require.ErrorIs(t, only(s.Get(ctx, "amy")), record.ErrNotFound)
		assertNothingIndexed(t, env)
		assert.InDelta(t, 7*24, env.Admin.PTTL(ctx, key(env, keys.RecordHash, "amy")).Val().Hours(), 1)

		put(math.MaxInt64 - 1)
		put(math.MaxInt64)
		put(math.MaxInt64 - 2)
		assert.EqualValues(t, math.MaxInt64, get(t, s, "amy").Version)
		assert.EqualValues(t, -1, env.Admin.PTTL(ctx, key(env, keys.RecordHash, "amy")).Val())
		require.ErrorIs(t, only(s.Update(ctx, "amy", earn)), redrally.ErrInvalid)
		require.ErrorIs(t, only(s.Add(ctx, "amy", record.Increment{Field: "coins"})), redrally.ErrInvalid)
	})
}

func TestAddIsExactBoundedAndCountsOnce(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, withMiniredis, func(t *testing.T, env *redistest.Env) {
		ctx, s := t.Context(), open(t, env.Client(t), standard)
		for _, step := range []struct {
			inc  record.Increment
			want int64
			err  error
		}{
			{record.Increment{ID: "a", By: math.MaxInt64 - 1}, math.MaxInt64 - 1, nil},
			{record.Increment{By: 1}, math.MaxInt64, nil},
			{record.Increment{ID: "a", By: math.MaxInt64 - 1}, math.MaxInt64 - 1, nil},
			{record.Increment{ID: "a", By: 2}, 0, redrally.ErrInvalid},
			{record.Increment{By: 1}, 0, record.ErrOutOfRange},
			{record.Increment{By: math.MinInt64}, -1, nil},
			{record.Increment{By: math.MinInt64}, 0, redrally.ErrInvalid},
			{record.Increment{ID: "spend", By: -1, Min: new(int64(0))}, 0, record.ErrOutOfRange},
			{record.Increment{By: 1_000_000_011}, 1_000_000_010, nil},
			{record.Increment{ID: "spend", By: -1, Min: new(int64(0))}, 0, record.ErrOutOfRange},
			{record.Increment{By: -11, Max: new(int64(999_999_998))}, 0, record.ErrOutOfRange},
			{record.Increment{By: -11, Max: new(int64(999_999_999))}, 999_999_999, nil},
		} {
			step.inc.Field = "level"
			got, err := s.Add(ctx, "amy", step.inc)
			require.ErrorIs(t, err, step.err, "%+v", step)
			require.Equal(t, step.want, got)
		}
		assert.EqualValues(t, 5, get(t, s, "amy").Version)
		assert.Equal(t, []string{"amy"}, find(t, s, equal("level", 999_999_999)))

		coins, err := s.Add(ctx, "amy", record.Increment{ID: "a", Field: "coins", By: 256})
		require.NoError(t, err)
		assert.EqualValues(t, 256, coins, "an ID is for one field")

		type small struct {
			Lives uint8 `redis:"lives"`
		}
		lives := openAs[small](t, env.Client(t), record.Config{Name: "lives"})
		require.NoError(t, only(lives.Add(ctx, "amy", record.Increment{Field: "lives", By: 255})))
		require.ErrorIs(t, only(lives.Add(ctx, "amy", record.Increment{Field: "lives", By: 1})), record.ErrOutOfRange)
		require.ErrorIs(t, only(lives.Add(ctx, "amy", record.Increment{Field: "lives", By: -256})), record.ErrOutOfRange)
		env.AssertKeysDeclared(t)
	})
}

func TestAnOlderProgramKeepsNewFieldsAndIndexes(t *testing.T) {
	t.Parallel()
	type oldGear struct{ Sword int }
	type newGear struct{ Sword, Shield int }
	type old struct {
		Level int64   `redis:"level"`
		Gear  oldGear `redis:"gear"`
	}
	type current struct {
		Level  int64    `redis:"level"`
		Gear   newGear  `redis:"gear"`
		Guilds []string `redis:"guilds"`
	}
	redistest.RunOn(t, withMiniredis, func(t *testing.T, env *redistest.Env) {
		ctx, older := t.Context(), openAs[old](t, env.Client(t), record.Config{})
		newer := openAs[current](t, env.Client(t), record.Config{Indexes: []record.Index{byGuild}})
		require.NoError(t, newer.Put(ctx, "amy", current{1, newGear{1, 2}, []string{"red"}}, 1))

		require.NoError(t, only(older.Update(ctx, "amy", func(o *old) error { o.Level = 2; return nil })))
		assert.Equal(t, current{2, newGear{1, 2}, []string{"red"}}, get(t, newer, "amy").Value)
		assert.Equal(t, []string{"amy"}, find(t, newer, equal("by guild", "red", 2)))
		require.NoError(t, only(older.Add(ctx, "amy", record.Increment{Field: "level", By: 1})))
		assert.Equal(t, []string{"amy"}, find(t, newer, equal("by guild", "red", 3)))
		require.NoError(t, older.Put(ctx, "amy", old{Level: 9}, 9))
		assert.Equal(t, []string{"amy"}, find(t, newer, equal("by guild", "red", 9)))
		assertSound(t, newer, 1)
		require.NoError(t, older.Remove(ctx, "amy"))
		assertNothingIndexed(t, env)
	})
}

func TestAFailedChangeSavesNothing(t *testing.T) {
	t.Parallel()
	env := redistest.NewEnv(t, redistest.All[0])
	s, failure := open(t, env.Client(t), standard), errors.New("too poor")
	require.ErrorIs(t, only(s.Update(t.Context(), "amy", func(*profile) error { return failure })), failure)
	var panicked *redrally.PanicError
	require.ErrorAs(t, only(s.Update(t.Context(), "amy", func(*profile) error { panic("oops") })), &panicked)
	assert.Empty(t, env.AllKeys(t))
}

func TestStoredSettingsAreChecked(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, withMiniredis, func(t *testing.T, env *redistest.Env) {
		ctx, client := t.Context(), env.Client(t)
		ids := fill(t, open(t, client, standard), 8)
		before := env.AllKeys(t)
		sharded := open(t, client, record.Config{Shards: 8})
		for _, id := range ids {
			require.ErrorContains(t, sharded.Put(ctx, id, profile{}, 2), "Config.Shards")
			require.NotErrorIs(t, only(sharded.Get(ctx, id)), record.ErrNotFound)
		}
		redefined := open(t, client, record.Config{Indexes: []record.Index{{Name: "level", Fields: []string{"coins"}}}})
		err := only(redefined.Find(ctx, equal("level")))
		require.ErrorIs(t, err, redrally.ErrInvalid)
		require.ErrorContains(t, err, `Config.Indexes defines "level"`)
		assert.Equal(t, before, env.AllKeys(t))
	})
}

func TestBadInputIsRefusedByName(t *testing.T) {
	t.Parallel()
	env := redistest.NewEnv(t, redistest.All[0])
	ctx, client := t.Context(), env.Client(t)
	s, named := open(t, client, standard), record.Config{Name: "x"}
	indexed := func(shards int, indexes ...record.Index) error {
		return only(record.New[profile](client, record.Config{Name: "x", Shards: shards, Indexes: indexes}))
	}
	on := func(fields ...string) record.Index { return record.Index{Name: "x", Fields: fields} }
	put := func(p profile) error { return s.Put(ctx, "amy", p, 1) }
	query := func(q record.Query) error { return only(s.Find(ctx, q)) }
	add := func(inc record.Increment) error { return only(s.Add(ctx, "amy", inc)) }
	type untagged struct{ Name string }
	type channel struct {
		C chan int `redis:"c"`
	}
	type reserved struct {
		V int `redis:"_version"`
	}
	var guilds []string
	for n := range 1001 {
		guilds = append(guilds, player(n))
	}
	for want, err := range map[string]error{
		"must be a struct":        only(record.New[int](client, named)),
		"Name of":                 only(record.New[untagged](client, named)),
		"JSON cannot carry":       only(record.New[channel](client, named)),
		"store's own":             only(record.New[reserved](client, named)),
		"Config.TTL":              only(record.New[profile](client, record.Config{Name: "x", TTL: -1})),
		"needs Config.Shards":     indexed(2, byNick),
		"another index":           indexed(1, byNick, byNick),
		`no field "Level"`:        indexed(1, on("Level")),
		"twice":                   indexed(1, on("level", "level")),
		"length of Fields":        indexed(1, on()),
		"ID is empty":             only(s.Get(ctx, "")),
		`no field "gold"`:         only(s.Get(ctx, "amy", "gold")),
		"the version":             s.Delete(ctx, "amy", -1),
		"NaN":                     put(profile{Rating: math.NaN()}),
		"year":                    put(profile{Seen: noon.AddDate(8000, 0, 0)}),
		"UTF-8":                   put(profile{Guilds: []string{"\xff"}}),
		"the record encodes":      put(profile{Nick: strings.Repeat("x", 1<<20)}),
		`hold the field "nick"`:   put(profile{Nick: strings.Repeat("x", 1025)}),
		`hold the field "guilds"`: put(profile{Guilds: slices.Clone(guilds)}),
		"is nil":                  only(s.Update(ctx, "amy", nil)),
		"not a whole number":      add(record.Increment{Field: "rating"}),
		"Increment.Min":           add(record.Increment{Field: "coins", Min: new(int64(1)), Max: new(int64(0))}),
		"Query.Index":             query(equal("rank")),
		"type string":             query(equal("level", "5")),
		"type float64":            query(record.Query{Index: "level", From: 1.5}),
		"type <nil>":              query(equal("nick", nil)),
		"more fields":             query(record.Query{Index: "level", Equal: []any{1}, To: 2}),
		"Query.Limit":             query(record.Query{Index: "level", Limit: 1001}),
		"Query.After":             query(record.Query{Index: "level", After: "bmljayBhIGE"}),
		"still in Config":         s.DropIndex(ctx, "level"),
	} {
		assert.ErrorIs(t, err, redrally.ErrInvalid, want)
		assert.ErrorContains(t, err, want)
	}
	assertNothingIndexed(t, env)
}
