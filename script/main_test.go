package script_test

import (
	"cmp"
	"errors"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/script"
)

func TestMain(m *testing.M) { redistest.Main(m) }

// spendSource takes ARGV[1] from a balance that starts at 30, and returns what is left.
const spendSource = `
local left = tonumber(redis.call('GET', KEYS[1]) or 30) - tonumber(ARGV[1])
if left < 0 then
  refuse('too_little')
end
redis.call('SET', KEYS[1], int(left))
return left`

// countLine counts the runs of a script that begins with it.
const countLine = "local runs = redis.call('INCR', KEYS[1])\n"

var (
	anyCall = faultproxy.Script("script.lua")
	// eachLua has miniredis, whose Lua is another implementation, and each driver once.
	eachLua = append(redistest.All[:1:1], redistest.Pair...)
)

// open returns a script whose name is "game" and whose one key is "n", unless cfg says otherwise.
func open(tb testing.TB, client *redrally.Client, cfg script.Config) *script.Script {
	tb.Helper()
	cfg.Name = cmp.Or(cfg.Name, "game")
	if cfg.Keys == nil {
		cfg.Keys = []string{"n"}
	}
	s, err := script.New(client, cfg)
	require.NoError(tb, err)
	return s
}

func openSource(tb testing.TB, client *redrally.Client, source string) *script.Script {
	tb.Helper()
	return open(tb, client, script.Config{Source: source})
}

// amy returns a call in that player's scope.
func amy(id string, args ...string) script.Call { return script.Call{Scope: "amy", ID: id, Args: args} }

func keyOf(env *redistest.Env, scope string) string {
	return env.Keys.Key(keys.ScriptData, "game", scope, "n")
}

// stored returns the number in a scope's key, or 0 if there is none.
func stored(t *testing.T, env *redistest.Env, scope string) int64 {
	t.Helper()
	n, err := env.Admin.Get(t.Context(), keyOf(env, scope)).Int64()
	if !errors.Is(err, redis.Nil) {
		require.NoError(t, err)
	}
	return n
}

func tryInt(tb testing.TB, s *script.Script, call script.Call) (int64, error) {
	tb.Helper()
	reply, err := s.Do(tb.Context(), call)
	if err != nil {
		return 0, err
	}
	return reply.Int()
}

func doInt(t *testing.T, s *script.Script, call script.Call) int64 {
	t.Helper()
	n, err := tryInt(t, s, call)
	require.NoError(t, err)
	return n
}

func errorOf(t *testing.T, s *script.Script, call script.Call) error {
	t.Helper()
	_, err := s.Do(t.Context(), call)
	require.Error(t, err)
	return err
}

func refusalOf(t *testing.T, s *script.Script, call script.Call) (code string) {
	t.Helper()
	var refusal *script.Refusal
	require.ErrorAs(t, errorOf(t, s, call), &refusal)
	return refusal.Code
}

func failureOf(t *testing.T, s *script.Script, call script.Call) *script.Error {
	t.Helper()
	var failure *script.Error
	err := errorOf(t, s, call)
	require.ErrorAs(t, err, &failure)
	require.NotErrorIs(t, err, redrally.ErrUnavailable)
	require.NotErrorIs(t, err, redrally.ErrOutcomeUnknown)
	return failure
}
