package main

import (
	"bufio"
	"encoding/json"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
)

// fieldsOf lists the names in some JSON, each once and in order.
func fieldsOf(text string) (names []string) {
	for _, match := range regexp.MustCompile(`"(\w+)":`).FindAllStringSubmatch(text, -1) {
		if !slices.Contains(names, match[1]) {
			names = append(names, match[1])
		}
	}
	return names
}

func TestKeysReportsAndExitsByWhatItFinds(t *testing.T) {
	onEachTopology(t, func(t *testing.T, env *redistest.Env, sh shell) {
		ctx := t.Context()
		sh.assertJSON(t, `{"keys": 0, "bytes": 0, "families": [], "findings": []}`, "keys", "-strict")
		require.NoError(t, env.Admin.Set(ctx, env.Keys.Sub("acme").Key(keys.LockState, "l", "k"), "v", time.Hour).Err())
		require.NoError(t, env.Admin.Set(ctx, env.Keys.Prefix()+"own:"+hostile+"\xff", "v", 0).Err())

		table := sh.table(t, "keys")
		assert.Contains(t, table, "lock:{<name>:<key>}:state state 1 ")
		assert.Contains(t, table, "WARNING no_family")
		assert.Contains(t, table, `own:\x1b[2J\u009b31m`)
		assert.Contains(t, sh.table(t, "keys", "-tenant", "acme", "-strict"), oneKey)
		assert.Contains(t, sh.table(t, "keys", "-tenant", "acme", "-big", "1"), "WARNING big_key")
		sh.expect(t, 1, "keys", "-strict")
		sh.expect(t, 0, "keys", "-strict", "-families", writeFile(t, `[{"match": "own:*"}]`))
		strict := writeFile(t, `[{"match": "own:*", "name": "mine", "type": "string", "role": "cache", "expires": true}]`)
		out := sh.expect(t, 1, "keys", "-json", "-families", strict)
		assert.Equal(t, strings.Fields("keys bytes families family role findings code severity problem advice count name type"),
			fieldsOf(out.stdout))
		assert.Contains(t, out.stdout, `"code":"missing_ttl"`)
		sh.expect(t, 0, "keys", "-strict", "-families", strict, "-accept", "missing_ttl")
		assert.Contains(t, sh.expect(t, 2, "keys", "-families", writeFile(t, `[{"match": "a", "role": "x"}]`)).stderr,
			"-families[0]: Role")

		assert.Regexp(t, `examined about \d+ of \d+ keys`, out.stderr)
		assert.Empty(t, sh.expect(t, 0, "keys", "-quiet").stderr)
	})
}

func TestDoctorSaysWhatToChange(t *testing.T) {
	onEachTopology(t, func(t *testing.T, env *redistest.Env, sh shell) {
		out := sh.expect(t, 1, "doctor").stdout
		assert.Equal(t, len(env.Addrs), strings.Count(out, "ERROR open_default_user"))
		assert.Contains(t, out, "ACL SETUSER default off")
		assert.Subset(t, fieldsOf(sh.expect(t, 1, "doctor", "-json").stdout), strings.Fields(
			"servers addr product version used_memory max_memory policy aof replicas roles findings code severity problem advice"))
	})
}

func TestStrictDoctorPassesOnAHostedServiceOnceItsFindingsAreAccepted(t *testing.T) {
	t.Parallel()
	server := redisproc.New(t, "--maxmemory", "1gb",
		"--rename-command", "CONFIG", "", "--rename-command", "ACL", "", "--rename-command", "WAIT", "")
	sh := shell{args: []string{"doctor", "-strict", "-redis", "redis://" + server.Addr, patient}}
	const all = "no_aof,no_replica,no_wait,config,default_user"
	out := sh.expect(t, 1).stdout
	assert.Contains(t, out, "-accept "+all+"\n")
	assert.Contains(t, out, "no WAIT, so every call with WaitReplicas fails")
	assert.NotContains(t, out, "CONFIG SET")

	assert.Contains(t, sh.table(t, "-accept", all), "ACCEPTED config")
	assert.Contains(t, sh.table(t, "-json", "-accept", "No_AOF, no_replica,", "-accept", "no_wait config default_user"),
		`"accepted":["no_aof","no_replica","no_wait","config","default_user"]`)
	mistyped := sh.expect(t, 1, "-accept", strings.Replace(all, "config", "confg", 1))
	assert.Contains(t, mistyped.stderr, `-accept "confg" matches no finding`)
	assert.Contains(t, mistyped.stdout, "-accept config\n")
}

func TestTheRulesAloneServeWhereThereIsNoSETUSER(t *testing.T) {
	t.Parallel()
	rules := shell{}.expect(t, 0, "acl", "-rules", "-prefix", "game", "lock").stdout
	require.Regexp(t, `^on resetchannels -@all \S.*\n$`, rules)
	server := redisproc.New(t, "--aclfile", writeFile(t, "user app >sEcReT "+rules), "--rename-command", "ACL", "")
	sh := shell{args: []string{"lock", "holders", "l", "k", "-redis", "redis://app:sEcReT@" + server.Addr, patient}}
	sh.expect(t, 0, "-prefix", "game")
	assert.Contains(t, sh.expect(t, 3, "-prefix", "other").stderr, "NOPERM")
}

func TestTheACLLineIsReadBackExactlyAndAdmitsTheCommand(t *testing.T) {
	t.Parallel()
	server := redisproc.New(t)
	const prefix = `it's "ours" ` + hostile
	args := []string{"acl", "-user=ops", "keyspace", "lock", "-prefix", prefix, "-tenant", "a", "-all-tenants", "-wait-replicas"}
	var printed struct {
		User, Line string
		Rules      []string
	}
	require.NoError(t, json.Unmarshal([]byte(shell{}.expect(t, 0, append(args, "-json")...).stdout), &printed))
	line := shell{}.expect(t, 0, args...).stdout
	assert.Equal(t, printed.Line+"\n", line)
	assert.Contains(t, printed.Rules, "+wait")
	assert.Contains(t, shell{}.expect(t, 0, "acl", "lock", "-client-tracking").stdout, " +client|tracking ")

	// An inline command is split into words as redis-cli splits a line.
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", server.Addr)
	require.NoError(t, err)
	defer conn.Close()
	_, err = conn.Write([]byte(printed.Line + " >sEcReT\r\n"))
	require.NoError(t, err)
	reply, err := bufio.NewReader(conn).ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "+OK\r\n", reply)

	key := keys.Space{}.Sub(prefix).Sub("a").Sub("b").Key(keys.LockState, "l", "k")
	require.NoError(t, server.Admin.Set(t.Context(), key, "1 1 0 0 ", time.Hour).Err())
	sh := shell{args: []string{"-redis", "redis://ops:sEcReT@" + server.Addr, "-prefix", prefix, patient}}
	assert.Contains(t, sh.table(t, "keys", "-tenant", "a", "-strict"), oneKey)
	assert.Contains(t, sh.table(t, "lock", "holders", "l", "k", "-tenant", "a", "-tenant", "b"), "l k 1 0 0")
	assert.Contains(t, sh.expect(t, 3, "lock", "holders", "l", "k", "-tenant", "z").stderr, "redrally help acl")
}
