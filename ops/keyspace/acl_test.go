package keyspace_test

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/goredisdriver"
	"github.com/redrally/redrally/driver/rueidisdriver"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/proc"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/ops/keyspace"
)

const password = "for-tests"

// deployment is servers on which a test may make users.
type deployment struct {
	nodes   []*redisproc.Server // the first is a primary
	cluster bool
}

// user is one with the rights that an ACLConfig gives.
type user struct {
	deployment
	name string
}

func (d deployment) grant(t *testing.T, cfg keyspace.ACLConfig) user {
	t.Helper()
	u := user{d, keys.NewToken()}
	rules, err := keyspace.ACL(cfg)
	require.NoError(t, err)
	for _, node := range d.nodes {
		// It starts with all rights, which the rules must take away.
		require.NoError(t, node.Admin.ACLSetUser(t.Context(), u.name, ">"+password, "~*", "&*", "+@all", "(~* +@all)").Err())
		require.NoError(t, node.Admin.ACLSetUser(t.Context(), u.name, rules...).Err())
	}
	return u
}

func (u user) goRedis(t *testing.T) redis.UniversalClient {
	t.Helper()
	rdb := redis.NewUniversalClient(&redis.UniversalOptions{
		Addrs: []string{u.nodes[0].Addr}, IsClusterMode: u.cluster, Username: u.name, Password: password, ClientName: "test",
	})
	t.Cleanup(func() { assert.NoError(t, rdb.Close()) })
	return rdb
}

func (u user) rueidis(option rueidis.ClientOption) (rueidis.Client, error) {
	option.InitAddress, option.Username, option.Password = []string{u.nodes[0].Addr}, u.name, password
	return rueidis.NewClient(option)
}

func (u user) client(t *testing.T, driver redistest.Driver, prefix string) (client *redrally.Client) {
	t.Helper()
	var err error
	cfg := redrally.Config{Prefix: prefix, Timeout: proc.Patience, Logger: slog.New(slog.DiscardHandler)}
	if driver == redistest.GoRedis {
		client, err = goredisdriver.New(u.goRedis(t), cfg)
	} else {
		var rdb rueidis.Client
		rdb, err = u.rueidis(rueidis.ClientOption{DisableCache: true})
		require.NoError(t, err)
		t.Cleanup(rdb.Close)
		client, err = rueidisdriver.New(rdb, cfg)
	}
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, client.Close()) })
	return client
}

// denials lists what the servers have refused the user. That includes the refusals which
// a script or a background task passes over.
func (u user) denials(t *testing.T) (refused []string) {
	t.Helper()
	for _, node := range u.nodes {
		entries, err := node.Admin.Do(context.WithoutCancel(t.Context()), "ACL", "LOG", 10_000).Slice()
		require.NoError(t, err)
		for _, entry := range entries {
			fields, _ := entry.(map[any]any)
			// Clients can do without CLIENT SETINFO, and Redis 7.0 rejects a rule that names it.
			if object, _ := fields["object"].(string); fields["username"] == u.name && object != "client|setinfo" {
				refused = append(refused, object)
			}
		}
	}
	return refused
}

func TestEachPatternRunsUnderItsOwnRules(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	require.ElementsMatch(t, append(patterns(), "keyspace"), slices.Collect(maps.Keys(exercises)))
	for _, topology := range []string{"standalone", "cluster"} {
		t.Run(topology, func(t *testing.T) {
			t.Parallel()
			var d deployment
			if topology == "cluster" {
				d = deployment{nodes: redisproc.NewReplicatedCluster(t, "--acllog-max-len", "10000").Nodes, cluster: true}
			} else {
				d = deployment{nodes: []*redisproc.Server{redisproc.NewPair(t, "--acllog-max-len", "10000").Primary}}
			}
			for pattern := range exercises {
				for _, driver := range []redistest.Driver{redistest.GoRedis, redistest.Rueidis} {
					t.Run(pattern+"-"+string(driver), func(t *testing.T) { runUnderRules(t, d, driver, pattern, 0) })
					if slices.Contains(waitForReplicas, pattern) {
						t.Run(pattern+"-"+string(driver)+"-wait", func(t *testing.T) { runUnderRules(t, d, driver, pattern, 1) })
					}
				}
			}
		})
	}
}

func runUnderRules(t *testing.T, d deployment, driver redistest.Driver, pattern string, replicas int) {
	t.Parallel()
	prefix := keys.NewToken()
	cfg := keyspace.ACLConfig{Patterns: []string{pattern}, Prefix: prefix, WaitReplicas: replicas > 0}
	if pattern == "stream" {
		cfg.StreamKeys = []string{"theirs[*]" + prefix}
	}
	u := d.grant(t, cfg)
	t.Cleanup(func() { assert.Empty(t, u.denials(t)) }) // after the client has closed
	exercises[pattern](&trial{T: t, client: u.client(t, driver, prefix), user: u, ACLConfig: cfg, replicas: replicas})
}

func TestTheRulesRefuseAllElse(t *testing.T) {
	t.Parallel()
	d := deployment{nodes: []*redisproc.Server{redisproc.New(t)}}
	for name, c := range map[string]struct {
		cfg              keyspace.ACLConfig
		allowed, refused []string // namespaces
	}{
		"prefix": {keyspace.ACLConfig{Prefix: "game"}, []string{"game:"}, []string{"", "other:", "game2:", "game:acme:", "game:lock:"}},
		"none":   {keyspace.ACLConfig{}, []string{""}, []string{"game:", "lock:"}},
		"glob":   {keyspace.ACLConfig{Prefix: "g* ?"}, []string{"g%2A%20%3F:"}, []string{"game:", "g* ?:"}},
		"tenant": {
			keyspace.ACLConfig{Prefix: "game", Tenant: []string{"acme"}},
			[]string{"game:acme:"}, []string{"game:", "game:zeta:", "game:acme:eu:"},
		},
		"all tenants": {
			keyspace.ACLConfig{Prefix: "game", AllTenants: true, WaitReplicas: true},
			[]string{"game:", "game:acme:", "game:acme:eu:"}, []string{"other:", "game2:", "other:game:"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.cfg.Patterns = slices.DeleteFunc(patterns(), func(pattern string) bool { return pattern == "feed" })
			u := d.grant(t, c.cfg)
			ctx, rdb := t.Context(), u.goRedis(t)
			for _, space := range append(c.allowed, c.refused...) {
				key := space + "lock:{a:b}:state"
				listener := rdb.Subscribe(ctx, key)
				_, subscribing := listener.Receive(ctx)
				require.NoError(t, listener.Close())
				for _, err := range []error{
					rdb.Set(ctx, key, "v", 0).Err(), rdb.Get(ctx, key).Err(), rdb.Publish(ctx, key, "m").Err(), subscribing,
					rdb.Eval(ctx, "return redis.call('SET', ARGV[1], 1)", nil, key).Err(),
				} {
					assert.Equal(t, slices.Contains(c.allowed, space), err == nil, "%s: %v", key, err)
				}
			}
			for _, command := range []string{
				"FLUSHALL", "FLUSHDB", "KEYS *", "SCAN 0", "CONFIG GET *", "SCRIPT FLUSH", "ACL LIST", "PSUBSCRIBE *",
				"CLIENT TRACKING ON BCAST", // which would tell it the name of every key that changes
				"GET " + c.allowed[0] + "feed:{a:b}:window",
			} {
				var args []any
				for word := range strings.FieldsSeq(command) {
					args = append(args, word)
				}
				assert.ErrorContains(t, rdb.Do(ctx, args...).Err(), "NOPERM", command)
			}
			assert.Contains(t, u.denials(t), "flushall")
		})
	}
}

func TestRueidisKeepsItsOwnCacheOnlyWithClientTracking(t *testing.T) {
	t.Parallel()
	d := deployment{nodes: []*redisproc.Server{redisproc.New(t)}}
	cfg := keyspace.ACLConfig{Patterns: []string{"lock"}}
	_, err := d.grant(t, cfg).rueidis(rueidis.ClientOption{})
	require.ErrorContains(t, err, "DisableCache")

	cfg.ClientTracking = true
	rdb, err := d.grant(t, cfg).rueidis(rueidis.ClientOption{})
	require.NoError(t, err)
	rdb.Close()
}

func TestRulesGiveNoMoreThanIsAskedFor(t *testing.T) {
	rules, err := keyspace.ACL(keyspace.ACLConfig{Patterns: []string{"idgen"}, Prefix: "game"})
	require.NoError(t, err)
	assert.Contains(t, rules, "~game:idgen:{*")
	for _, rule := range []string{"+wait", "+del", "+subscribe", "+publish", "+zadd", "&game:idgen:{*"} {
		assert.NotContains(t, rules, rule)
	}
}

func TestBadACLSettingsAreRefused(t *testing.T) {
	lock := []string{"lock"}
	for want, cfg := range map[string]keyspace.ACLConfig{
		"Patterns is empty": {},
		`"outbox"`:          {Patterns: []string{"outbox"}},
		"Prefix":            {Patterns: lock, Prefix: strings.Repeat("x", 257)},
		"Tenant":            {Patterns: lock, Tenant: []string{""}},
		"white space":       {Patterns: lock, StreamKeys: []string{"a +@all"}},
		"StreamKeys":        {Patterns: lock, StreamKeys: []string{""}},
	} {
		_, err := keyspace.ACL(cfg)
		require.ErrorIs(t, err, redrally.ErrInvalid)
		require.ErrorContains(t, err, want)
	}
}
