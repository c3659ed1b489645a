package script_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/script"
)

func TestAnIDRunsOnceForEachNameAndScope(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		spend := openSource(t, client, spendSource)
		assert.EqualValues(t, 25, doInt(t, spend, amy("a", "5")))
		assert.EqualValues(t, 20, doInt(t, spend, amy("b", "5")))
		assert.EqualValues(t, 25, doInt(t, spend, amy("a", "5")), "the first answer")
		assert.EqualValues(t, 29, doInt(t, spend, script.Call{Scope: "bob", ID: "a", Args: []string{"1"}}))
		assert.EqualValues(t, 28, doInt(t, openSource(t, client.WithPrefix("eu"), spendSource), amy("a", "2")))

		sameSpace := open(t, client, script.Config{Name: "other", Space: "game", Source: spendSource})
		assert.EqualValues(t, 15, doInt(t, sameSpace, amy("a", "5")))
		ownSpace := open(t, client, script.Config{Name: "third", Source: spendSource})
		assert.EqualValues(t, 25, doInt(t, ownSpace, amy("b", "5")))
		rewritten := openSource(t, client, "return 0")
		assert.EqualValues(t, 20, doInt(t, rewritten, amy("b", "5")), "a new source knows the old IDs")

		assert.EqualValues(t, 10, doInt(t, spend, amy("", "5")))
		assert.EqualValues(t, 5, doInt(t, spend, amy("", "5")))
		env.AssertKeysDeclared(t)
	})
}

func TestAnIDWithOtherArgsIsRefused(t *testing.T) {
	redistest.RunOn(t, eachLua, func(t *testing.T, env *redistest.Env) {
		count := openSource(t, env.Client(t), countLine+"return runs")
		doInt(t, count, amy("a", "1", "23"))
		for _, args := range [][]string{nil, {"12", "3"}, {"123"}, {"1", "23", ""}, {"23", "1"}} {
			err := errorOf(t, count, amy("a", args...))
			assert.ErrorIs(t, err, script.ErrIDReused)
			assert.ErrorIs(t, err, redrally.ErrInvalid)
		}
		assert.EqualValues(t, 1, doInt(t, count, amy("a", "1", "23")))
		assert.EqualValues(t, 1, stored(t, env, "amy"))
	})
}

func TestAnIDIsRememberedForItsWindowFromTheFirstRun(t *testing.T) {
	redistest.RunOn(t, redistest.All[:1], func(t *testing.T, env *redistest.Env) {
		for window, setting := range map[time.Duration]time.Duration{24 * time.Hour: 0, time.Hour: time.Hour} {
			count := open(t, env.Client(t), script.Config{Name: window.String(), Source: countLine + "return runs", DedupWindow: setting})
			assert.EqualValues(t, 1, doInt(t, count, amy("a")))
			env.Elapse(window - time.Minute)
			assert.EqualValues(t, 1, doInt(t, count, amy("a")))
			env.Elapse(time.Minute)
			assert.EqualValues(t, 2, doInt(t, count, amy("a")))
		}
	})
}

func TestKeysAreEscapedAndShareTheirScopesSlot(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		s := open(t, env.Client(t), script.Config{Space: "a:b", Keys: []string{"x", "{y}:*"}, Source: `
			redis.call('SET', KEYS[1], 1)
			redis.call('HSET', KEYS[2], 'f', 1)
			return KEYS`})
		reply, err := s.Do(t.Context(), script.Call{Scope: "}c: d", ID: "{1}"})
		require.NoError(t, err)
		stem := env.Prefix + ":script:{a%3Ab:%7Dc:%20d}:key:"
		assert.Equal(t, `["`+stem+`x" "`+stem+`%7By%7D%3A%2A"]`, show(t, reply))
		env.AssertKeysDeclared(t)
	})
}

func TestAScriptNeedsNeitherKeysNorArgs(t *testing.T) {
	redistest.RunOn(t, eachLua, func(t *testing.T, env *redistest.Env) {
		s := open(t, env.Client(t), script.Config{Keys: []string{}, Source: "return #KEYS + #ARGV"})
		assert.Zero(t, doInt(t, s, amy("")))
		assert.Empty(t, env.AllKeys(t))
		assert.Zero(t, doInt(t, s, amy("a")))
	})
}

func TestNowIsRedissClock(t *testing.T) {
	redistest.RunOn(t, eachLua, func(t *testing.T, env *redistest.Env) {
		for _, readOnly := range []bool{false, true} {
			before := env.Admin.Time(t.Context()).Val().UnixMilli()
			now := doInt(t, open(t, env.Client(t), script.Config{Source: "return now_ms()", ReadOnly: readOnly}), amy(""))
			assert.LessOrEqual(t, before, now)
			assert.LessOrEqual(t, now, env.Admin.Time(t.Context()).Val().UnixMilli())
		}
	})
}

func TestAReadOnlyScriptCannotWrite(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		doInt(t, openSource(t, client, spendSource), amy("a", "5"))
		read := open(t, client, script.Config{Name: "peek", Space: "game", ReadOnly: true, WaitReplicas: 1, Source: `
			if ARGV[1] then
				redis.call('DEL', KEYS[1])
			end
			return redis.call('GET', KEYS[1])`})
		failure := failureOf(t, read, amy("", "write"))
		assert.Equal(t, 3, failure.Line)
		assert.Contains(t, failure.Message, "read-only")
		assert.EqualValues(t, 25, doInt(t, read, amy("")))
		assert.ErrorIs(t, errorOf(t, read, amy("a")), redrally.ErrInvalid)
	})
}

func TestSomethingElseInAReceiptsPlaceIsUnreadable(t *testing.T) {
	redistest.RunOn(t, eachLua, func(t *testing.T, env *redistest.Env) {
		ctx, count := t.Context(), openSource(t, env.Client(t), countLine+"return runs")
		doInt(t, count, amy("a"))
		all := env.AllKeys(t)
		key := all[slices.IndexFunc(all, func(key string) bool { return keys.Lookup(key) == keys.ScriptReceipt })]
		fingerprint := strings.TrimSuffix(env.Admin.Get(ctx, key).Val(), "i1:")
		for _, answer := range []string{"x", ":", "i:", "z1:", "s5:abc", "s-1:", "l2:i1:", "l99999999999:", "i1:i2:"} {
			require.NoError(t, env.Admin.Set(ctx, key, fingerprint+answer, 0).Err())
			assert.ErrorIs(t, errorOf(t, count, amy("a")), redrally.ErrUnreadable, answer)
		}
		require.NoError(t, env.Admin.Set(ctx, key, fingerprint, 0).Err())
		assert.Contains(t, failureOf(t, count, amy("a")).Message, "before it had answered")
		require.NoError(t, env.Admin.Set(ctx, key, "short", 0).Err())
		assert.ErrorIs(t, errorOf(t, count, amy("a")), redrally.ErrUnreadable)
		require.NoError(t, env.Admin.Del(ctx, key).Err())
		require.NoError(t, env.Admin.LPush(ctx, key, "x").Err())
		assert.ErrorIs(t, errorOf(t, count, amy("a")), redrally.ErrUnreadable)
		assert.EqualValues(t, 1, stored(t, env, "amy"))
	})
}

func TestTheObserverTellsRefusalsFromFailures(t *testing.T) {
	var seen []string
	client := redistest.NewEnv(t, redistest.All[0]).Client(t, redistest.Observe(redrally.Observer{
		End: func(_ context.Context, op redrally.Operation, outcome redrally.Outcome) {
			seen = append(seen, strings.Join([]string{op.Pattern, op.Name, op.Action, outcome.Status}, " "))
		},
	}))
	spend := openSource(t, client, spendSource)
	doInt(t, spend, amy("a", "5"))
	assert.EqualError(t, errorOf(t, spend, amy("b", "50")), `script "game": refused with "too_little"`)
	assert.ErrorContains(t, errorOf(t, spend, amy("c", "five")), `script "game": failed at line 2 with "`)
	assert.Equal(t, []string{"script game do ok", "script game do refused", "script game do error"}, seen)
}

func TestBadSettingsAndCallsAreRefused(t *testing.T) {
	env := redistest.NewEnv(t, redistest.All[0])
	client, long := env.Client(t), strings.Repeat("x", 257)
	for want, change := range map[string]func(*script.Config){
		"Config.Name":                 func(c *script.Config) { c.Name = "" },
		"Config.Space":                func(c *script.Config) { c.Space = long },
		"Config.Source is empty":      func(c *script.Config) { c.Source = "" },
		"the limit is 262144":         func(c *script.Config) { c.Source = strings.Repeat(" ", 256<<10+1) },
		"begins with #!":              func(c *script.Config) { c.Source = "#!lua flags=no-writes\nreturn 1" },
		"number of Config.Keys":       func(c *script.Config) { c.Keys = make([]string, 101) },
		"in Config.Keys is empty":     func(c *script.Config) { c.Keys = []string{""} },
		`"a" twice`:                   func(c *script.Config) { c.Keys = []string{"a", "b", "a"} },
		"Config.DedupWindow is 24ns":  func(c *script.Config) { c.DedupWindow = 24 },
		"Config.DedupWindow is 9601h": func(c *script.Config) { c.DedupWindow = 9601 * time.Hour },
		"Config.WaitReplicas":         func(c *script.Config) { c.WaitReplicas = -1 },
	} {
		cfg := script.Config{Name: "game", Source: "return 1"}
		change(&cfg)
		_, err := script.New(client, cfg)
		assert.ErrorIs(t, err, redrally.ErrInvalid)
		assert.ErrorContains(t, err, want)
	}
	count := openSource(t, client, countLine)
	for want, call := range map[string]script.Call{
		"Call.Scope is empty": {},
		"Call.Scope is 257":   {Scope: long},
		"Call.ID is 257":      amy(long),
		"number of Call.Args": amy("a", make([]string, 1001)...),
		"bytes in Call.Args":  amy("a", strings.Repeat("x", 1<<20), "x"),
	} {
		err := errorOf(t, count, call)
		assert.ErrorIs(t, err, redrally.ErrInvalid)
		assert.ErrorContains(t, err, want)
	}
	assert.Empty(t, env.AllKeys(t))
}

func TestACallAtEveryLimitRuns(t *testing.T) {
	redistest.RunOn(t, eachLua, func(t *testing.T, env *redistest.Env) {
		const code = "return #KEYS + #ARGV + #ARGV[1000] --"
		cfg := script.Config{Source: code + strings.Repeat("x", 256<<10-len(code))}
		for i := range 100 {
			cfg.Keys = append(cfg.Keys, strings.Repeat("k", 256-i))
		}
		long, args := strings.Repeat("%", 256), append(make([]string, 999), strings.Repeat("x", 1<<20))
		assert.EqualValues(t, 1100+1<<20, doInt(t, open(t, env.Client(t), cfg), script.Call{Scope: long, ID: long, Args: args}))
	})
}
