package keyspace_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/ops/keyspace"
)

func check(t *testing.T, env *redistest.Env, cfg keyspace.Config) keyspace.Checkup {
	t.Helper()
	checkup, err := newAuditor(t, env.Client(t), cfg).Check(t.Context())
	require.NoError(t, err)
	return checkup
}

func hold(t *testing.T, env *redistest.Env, families ...*keys.Family) {
	t.Helper()
	env.LoseData(t)
	fill(t, env.Admin, len(families), func(i int) string {
		return env.Keys.Key(families[i], slices.Repeat([]string{"x"}, strings.Count(families[i].Layout, "<"))...)
	})
}

func TestCheckHoldsSettingsAgainstTheData(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	var (
		cache, limits, board = keys.CacheEntry, keys.RateLimitBucket.Own, keys.Board.Live.Scores
		locks, messages      = keys.LockState, keys.StreamEntries
	)
	redistest.RunFailover(t, func(t *testing.T, env *redistest.Env, pair *redisproc.Pair) {
		sound := map[string]string{
			"maxmemory": "1gb", "maxmemory-policy": "noeviction", "appendonly": "yes", "appendfsync": "everysec", "save": "",
		}
		for _, c := range []struct {
			settings string
			holds    []*keys.Family
			want     []string
		}{
			{"", []*keys.Family{limits, board, locks}, nil},
			{"maxmemory=0", []*keys.Family{locks}, []string{"warning no_memory_limit"}},
			{"maxmemory=0 maxmemory-policy=allkeys-lru", []*keys.Family{locks}, []string{"warning no_memory_limit"}},
			{"maxmemory=1", []*keys.Family{locks}, []string{"error memory_full"}},
			{"", []*keys.Family{cache, locks}, []string{"warning cache_not_evicted"}},
			{"", []*keys.Family{cache}, []string{"warning cache_not_evicted"}},
			{"maxmemory-policy=allkeys-lru", []*keys.Family{cache, messages}, []string{"error evicts_state"}},
			{"maxmemory-policy=allkeys-lfu", []*keys.Family{board}, []string{"warning evicts_derived"}},
			{"maxmemory-policy=allkeys-lfu", []*keys.Family{limits}, []string{"warning evicts_transient"}},
			{"maxmemory-policy=volatile-lru", []*keys.Family{cache, messages, board}, nil},
			{"maxmemory-policy=volatile-ttl", []*keys.Family{cache, locks}, []string{"error evicts_state"}},
			{"maxmemory-policy=allkeys-lru", nil, []string{"unchecked eviction"}},
			{"appendfsync=no", []*keys.Family{locks}, []string{"warning no_fsync"}},
			{"maxmemory-policy=allkeys-lru appendonly=no", []*keys.Family{cache}, nil},
			{"appendonly=no", []*keys.Family{locks}, []string{"error no_persistence"}},
			{"appendonly=no", []*keys.Family{board}, []string{"warning no_persistence"}},
			{"appendonly=no save=3600_1", []*keys.Family{locks}, []string{"warning no_aof"}},
		} {
			require.NoError(t, env.Admin.ConfigSet(t.Context(), "maxmemory", "0").Err())
			hold(t, env, c.holds...)
			settings := maps.Clone(sound)
			for setting := range strings.FieldsSeq(c.settings) {
				name, value, _ := strings.Cut(setting, "=")
				settings[name] = strings.ReplaceAll(value, "_", " ")
			}
			for _, name := range []string{"maxmemory-policy", "appendonly", "appendfsync", "save", "maxmemory"} {
				require.NoError(t, env.Admin.ConfigSet(t.Context(), name, settings[name]).Err())
			}
			checkup := check(t, env, keyspace.Config{})
			assert.ElementsMatch(t, append(c.want, "error open_default_user"), codes(t, checkup.Findings), c.settings)
			require.Len(t, checkup.Servers, 1)
			assert.Equal(t, settings["maxmemory-policy"], checkup.Servers[0].Policy)
			assert.Equal(t, 1, checkup.Servers[0].Replicas)
		}

		replica := redistest.At(t, env.Target, pair.Replica.Addr)
		found := codes(t, check(t, replica, keyspace.Config{}).Findings)
		assert.Contains(t, found, "error not_primary")
		assert.NotContains(t, found, "warning no_wait")
	})
}

func TestCheckNamesTheStateThatSharesAnEvictingServerWithACache(t *testing.T) {
	t.Parallel()
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, _ *redisproc.Server) {
		hold(t, env, keys.CacheEntry, keys.SessionLogins)
		fill(t, env.Admin, 1, func(int) string { return env.Keys.Prefix() + "wallet:7" })
		checkup := check(t, env, keyspace.Config{Families: []keyspace.Family{{Name: "wallets", Match: "wallet:*"}}})
		assert.Equal(t, []keyspace.Role{keyspace.RoleCache, keyspace.RoleState}, checkup.Servers[0].Roles)
		assert.Contains(t, checkup.Findings[0].Problem, "session, wallets.")
		assert.Contains(t, checkup.Findings[0].Advice, "Move the cache")
		assert.Contains(t, codes(t, checkup.Findings), "warning no_replica")
	}, "--maxmemory", "1gb", "--maxmemory-policy", "allkeys-lru")
}

func TestTheAdviceToLimitMemoryDoesNotStartEvictingState(t *testing.T) {
	t.Parallel()
	env := redistest.At(t, redistest.Pair[0], redisproc.New(t, "--maxmemory-policy", "allkeys-lru").Addr)
	for family, warned := range map[*keys.Family]bool{keys.SessionLogins: true, keys.CacheEntry: false} {
		hold(t, env, family)
		findings := check(t, env, keyspace.Config{}).Findings
		at := slices.Index(codes(t, findings), "warning no_memory_limit")
		require.GreaterOrEqual(t, at, 0)
		assert.Equal(t, warned, strings.Contains(findings[at].Advice, "noeviction"), family.Layout)
	}
}

func TestCheckDoesNotTakeASampleForTheWhole(t *testing.T) {
	t.Parallel()
	server := redisproc.New(t, "--maxmemory", "1gb", "--maxmemory-policy", "allkeys-lru", "--enable-debug-command", "local")
	env := redistest.At(t, redistest.Pair[0], server.Addr)
	require.NoError(t, env.Admin.Do(t.Context(), "DEBUG", "POPULATE", 110_000).Err())
	fill(t, env.Admin, 100, func(i int) string { return env.Keys.Key(keys.CacheEntry, "c", fmt.Sprint(i)) })
	var last keyspace.Progress
	checkup := check(t, env, keyspace.Config{OnProgress: func(p keyspace.Progress) { last = p }})
	assert.Equal(t, keyspace.Progress{Examined: 100_000, Total: 110_100}, last)
	assert.Contains(t, codes(t, checkup.Findings), "unchecked eviction")
}

func TestCheckSaysWhatAManagedServerWouldNotTell(t *testing.T) {
	t.Parallel()
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, server *redisproc.Server) {
		hold(t, env, keys.LockState)
		require.NoError(t, server.Admin.ACLSetUser(t.Context(), "default", "-acl|getuser", "-wait").Err())
		assert.Equal(t,
			[]string{"error evicts_state", "warning no_aof", "warning no_replica", "unchecked config", "unchecked default_user"},
			codes(t, check(t, env, keyspace.Config{}).Findings))

		require.NoError(t, server.Admin.ACLSetUser(t.Context(), "default", "-info", "-scan").Err())
		assert.Equal(t, []string{"unchecked config", "unchecked default_user", "unchecked info", "unchecked roles"},
			codes(t, check(t, env, keyspace.Config{}).Findings))

		auditor := newAuditor(t, env.Client(t, redistest.Timeout(time.Second)), keyspace.Config{})
		server.Kill()
		_, err := auditor.Check(t.Context())
		require.ErrorIs(t, err, redrally.ErrUnavailable)
	}, "--rename-command", "CONFIG", "", "--maxmemory", "1gb", "--maxmemory-policy", "allkeys-lru")
}

func TestADefaultUserThatIsOffOrHasAPasswordIsNotOpen(t *testing.T) {
	t.Parallel()
	d := deployment{nodes: []*redisproc.Server{redisproc.New(t)}}
	u := d.grant(t, keyspace.ACLConfig{Patterns: []string{"keyspace"}})
	admin := d.nodes[0].Admin.Conn() // it stays logged in
	defer admin.Close()
	require.NoError(t, admin.ACLSetUser(t.Context(), u.name, "+acl|getuser", "+config|get").Err())
	auditor := newAuditor(t, u.client(t, redistest.GoRedis, ""), keyspace.Config{})
	for rules, open := range map[string]bool{"on nopass": true, "on >secret": false, "off nopass": false} {
		require.NoError(t, admin.ACLSetUser(t.Context(), "default", strings.Fields(rules)...).Err())
		checkup, err := auditor.Check(t.Context())
		require.NoError(t, err)
		assert.Equal(t, open, slices.Contains(codes(t, checkup.Findings), "error open_default_user"), rules)
	}
	require.NoError(t, admin.ACLSetUser(t.Context(), "default", "on", "nopass").Err())
	assert.Empty(t, u.denials(t))
}

// newCluster is for checks, since the user of the shared one may be forbidden INFO.
func newCluster(t *testing.T) *redisproc.Cluster {
	t.Helper()
	skipIfShort(t)
	redisproc.Require(t)
	cluster, err := redisproc.StartCluster()
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	return cluster
}

func TestCheckVisitsEveryPrimaryOfACluster(t *testing.T) {
	t.Parallel()
	cluster := newCluster(t)
	for _, target := range redistest.Clusters {
		env := redistest.At(t, target, cluster.Addrs()...)
		hold(t, env, keys.LockState)
		var addrs []string
		var roles []keyspace.Role
		for _, server := range check(t, env, keyspace.Config{}).Servers {
			addrs, roles = append(addrs, server.Addr), append(roles, server.Roles...)
		}
		assert.ElementsMatch(t, cluster.Addrs(), addrs, target)
		assert.Equal(t, []keyspace.Role{keyspace.RoleState}, roles, target)
	}
}

func TestAPrimaryThatLacksTheUserIsNotTakenForDead(t *testing.T) {
	t.Parallel()
	cluster := newCluster(t)
	u := deployment{nodes: cluster.Nodes[1:], cluster: true}.grant(t, keyspace.ACLConfig{Patterns: []string{"keyspace"}})
	checkup, err := newAuditor(t, u.client(t, redistest.GoRedis, ""), keyspace.Config{}).Check(t.Context())
	require.NoError(t, err)
	assert.Len(t, checkup.Servers, len(u.nodes))
	assert.Equal(t, "error login_refused", codes(t, checkup.Findings)[0])
	assert.Equal(t, cluster.Nodes[0].Addr, checkup.Findings[0].Server)
	assert.NotContains(t, codes(t, checkup.Findings), "error unreachable")
}

func TestCheckJudgesWhatOnlyOtherServersSay(t *testing.T) {
	const sound = "role:master\nslave0:state=online\naof_enabled:1\nmaxmemory:100\nmaxmemory_policy:noeviction\n"
	for info, want := range map[string][]string{
		sound + "redis_version:7.0.0":                             {},
		sound + "redis_version:10.0.0":                            {},
		sound + "redis_version:6.2.14":                            {"error old_version"},
		sound + "redis_version:7.2.4\nvalkey_version:8.0.0":       {},
		sound + "redis_version:7.2.4\nvalkey_version:7.2.5":       {"error old_version"},
		sound + "redis_version:8.0.0\naof_last_write_status:err":  {"error persistence_failing"},
		sound + "redis_version:8.0.0\nrdb_last_bgsave_status:err": {"error persistence_failing"},
		"": {"unchecked eviction", "unchecked persistence", "unchecked replicas", "unchecked version"},
	} {
		assert.Equal(t, want, codes(t, keyspace.Judge(info, 0)), info)
	}
	assert.Equal(t, []string{"error slots_unserved"}, codes(t, keyspace.Judge(sound+"redis_version:7.0.0", 5)))
}

func TestAdviceNeverAsksForCONFIG(t *testing.T) {
	const server = "redis_version:7.0.0\nrole:master\naof_enabled:0\n"
	for _, info := range []string{"maxmemory:0\nmaxmemory_policy:noeviction", "maxmemory:9\nmaxmemory_policy:volatile-lru"} {
		findings := keyspace.Judge(server+info, 0)
		require.Len(t, findings, 3)
		for _, finding := range findings {
			assert.NotContains(t, finding.Advice, "CONFIG")
			assert.Regexp(t, "hosted service|provider", finding.Advice)
		}
	}
}

func TestAServerWithoutWAITIsNamedAsTheReasonThatWaitReplicasFails(t *testing.T) {
	t.Parallel()
	redistest.RunPrivate(t, func(t *testing.T, env *redistest.Env, _ *redisproc.Server) {
		findings := check(t, env, keyspace.Config{}).Findings
		at := slices.Index(codes(t, findings), "warning no_wait")
		require.GreaterOrEqual(t, at, 0)
		assert.Contains(t, findings[at].Problem, "no WAIT, so every call with WaitReplicas fails")
	}, "--rename-command", "WAIT", "")
}
