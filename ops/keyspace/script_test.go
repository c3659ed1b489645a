package keyspace_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/ops/keyspace"
	"github.com/redrally/redrally/script"
)

// everyType uses a key of each type, of which only the first expires.
var everyType = script.Config{Name: "all", Keys: []string{"text", "hash", "list", "set", "zset", "log", "hll", "geo"}, Source: `
	redis.call('SETBIT', KEYS[1], 7, 1)
	redis.call('PEXPIREAT', KEYS[1], int(now_ms() + 3600000))
	redis.call('HINCRBY', KEYS[2], 'f', 1)
	redis.call('RPUSH', KEYS[3], 'x')
	redis.call('SADD', KEYS[4], 'x')
	redis.call('ZADD', KEYS[5], 1, 'x')
	redis.call('XADD', KEYS[6], 'MAXLEN', 1, '*', 'f', 'x')
	redis.call('PFADD', KEYS[7], 'x')
	redis.call('UNLINK', KEYS[8])
	return redis.call('GEOADD', KEYS[8], 1, 1, 'x')`}

func exerciseScripts(t *trial) {
	cfg := everyType
	cfg.WaitReplicas = t.replicas
	write := try(script.New(t.client, cfg)).in(t)
	cfg.ReadOnly, cfg.Source = true, "return redis.call('EXISTS', KEYS[1])"
	read := try(script.New(t.client, cfg)).in(t)
	for _, id := range []string{"a", ""} {
		try(write.Do(t.Context(), script.Call{Scope: "amy", ID: id})).in(t)
		try(read.Do(t.Context(), script.Call{Scope: "amy"})).in(t)
	}
}

func scanCounts(t *testing.T, env *redistest.Env) map[string]int64 {
	t.Helper()
	auditor, err := keyspace.New(env.Client(t), keyspace.Config{})
	require.NoError(t, err)
	report, err := auditor.Scan(t.Context())
	require.NoError(t, err)
	assert.Empty(t, report.Findings)
	counts := map[string]int64{}
	for _, usage := range report.Families {
		counts[usage.Family] = usage.Keys
	}
	return counts
}

func TestAScriptsKeysAreCountedUnderItsSpace(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		for space, scopes := range map[string][]string{"energy": {"amy", "bob:2"}, "shop:eu": {"sword"}} {
			cfg := everyType
			cfg.Space = space
			s, err := script.New(client, cfg)
			require.NoError(t, err)
			for _, scope := range scopes {
				_, err := s.Do(t.Context(), script.Call{Scope: scope, ID: "a"})
				require.NoError(t, err)
			}
		}
		assert.Equal(t, map[string]int64{
			"script:{energy:<scope>}:key:<key>": 16, "script:{energy:<scope>}:id:<digest>": 2,
			"script:{shop%3Aeu:<scope>}:key:<key>": 8, "script:{shop%3Aeu:<scope>}:id:<digest>": 1,
		}, scanCounts(t, env))
	})
}

func TestSpacesPastAThousandAreCountedTogether(t *testing.T) {
	t.Parallel()
	redistest.RunOn(t, redistest.Pair[:1], func(t *testing.T, env *redistest.Env) {
		fill(t, env.Admin, 1005, func(i int) string { return env.Keys.Key(keys.ScriptData, fmt.Sprint(i), "amy", "n") })
		counts := scanCounts(t, env)
		assert.Len(t, counts, 1001)
		assert.EqualValues(t, 5, counts["script:{<space>:<scope>}:key:<key>"])
	})
}
