package formats_test

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/redistest"
)

// pause is the least TTL in a fixture, so that no key expires under a slow test, and the
// time for which its pending entries have been idle, so that none is waited for.
const pause = time.Hour

func load(t *testing.T, env *redistest.Env, commands []command) {
	t.Helper()
	pipe := env.Admin.Pipeline()
	for _, c := range commands {
		args := make([]any, len(c))
		for i, word := range c {
			args[i] = word
		}
		args[c.keyIndex()] = env.Keys.Prefix() + c[c.keyIndex()]
		cmd := redis.NewCmd(t.Context(), args...)
		cmd.SetFirstKeyPos(int8(c.keyIndex()))
		require.NoError(t, pipe.Process(t.Context(), cmd))
	}
	of(pipe.Exec(t.Context())).must(t)
}

// dump returns commands that make the Env's keys again, on any server.
func dump(t *testing.T, env *redistest.Env) (commands []command) {
	t.Helper()
	for _, key := range env.AllKeys(t) {
		made := dumpKey(t, env.Admin, key)
		if ttl := of(env.Admin.PTTL(t.Context(), key).Result()).must(t); ttl > 0 {
			made = append(made, command{"PEXPIRE", key, itoa(max(ttl, pause).Milliseconds())})
		}
		for _, c := range made {
			c[c.keyIndex()] = strings.TrimPrefix(key, env.Keys.Prefix())
		}
		commands = append(commands, made...)
	}
	return commands
}

func dumpKey(t *testing.T, admin redis.UniversalClient, key string) (commands []command) {
	t.Helper()
	ctx := t.Context()
	switch kind := of(admin.Type(ctx, key).Result()).must(t); keys.Type(kind) {
	case keys.String:
		commands = append(commands, command{"SET", key, of(admin.Get(ctx, key).Result()).must(t)})
	case keys.Hash:
		fields := of(admin.HGetAll(ctx, key).Result()).must(t)
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			commands = append(commands, command{"HSET", key, name, fields[name]})
		}
	case keys.List:
		commands = append(commands, append(command{"RPUSH", key}, of(admin.LRange(ctx, key, 0, -1).Result()).must(t)...))
	case keys.Set:
		members := of(admin.SMembers(ctx, key).Result()).must(t)
		slices.Sort(members)
		commands = append(commands, append(command{"SADD", key}, members...))
	case keys.SortedSet:
		for pair := range slices.Chunk(of(admin.Do(ctx, "ZRANGE", key, 0, -1, "WITHSCORES").StringSlice()).must(t), 2) {
			commands = append(commands, command{"ZADD", key, pair[1], pair[0]})
		}
	case keys.Stream:
		commands = append(dumpEntries(t, admin, key), dumpGroups(t, admin, key)...)
	default:
		t.Fatalf("%s is of type %s", key, kind)
	}
	return commands
}

// entriesScript flattens each entry, keeping the order of its fields as go-redis does not.
const entriesScript = `return {ARGV[1], unpack(redis.call('XRANGE', KEYS[1], ARGV[1], ARGV[1])[1][2])}`

func dumpEntries(t *testing.T, admin redis.UniversalClient, key string) (commands []command) {
	t.Helper()
	ctx := t.Context()
	for _, entry := range of(admin.XRange(ctx, key, "-", "+").Result()).must(t) {
		words := of(admin.Eval(ctx, entriesScript, []string{key}, entry.ID).StringSlice()).must(t)
		commands = append(commands, append(command{"XADD", key}, words...))
	}
	if commands == nil {
		commands = []command{{"XADD", key, "MAXLEN", "0", "0-1", "none", "none"}}
	}
	info := of(admin.XInfoStream(ctx, key).Result()).must(t)
	return append(commands, command{
		"XSETID", key, info.LastGeneratedID, "ENTRIESADDED", itoa(info.EntriesAdded), "MAXDELETEDID", info.MaxDeletedEntryID,
	})
}

func dumpGroups(t *testing.T, admin redis.UniversalClient, key string) (commands []command) {
	t.Helper()
	ctx := t.Context()
	for _, group := range of(admin.XInfoGroups(ctx, key).Result()).must(t) {
		create := command{"XGROUP", "CREATE", key, group.Name, group.LastDeliveredID}
		if group.EntriesRead > 0 {
			create = append(create, "ENTRIESREAD", itoa(group.EntriesRead))
		}
		commands = append(commands, create)
		for _, consumer := range of(admin.XInfoConsumers(ctx, key, group.Name).Result()).must(t) {
			commands = append(commands, command{"XGROUP", "CREATECONSUMER", key, group.Name, consumer.Name})
		}
		everything := &redis.XPendingExtArgs{Stream: key, Group: group.Name, Start: "-", End: "+", Count: group.Pending + 1}
		for _, entry := range of(admin.XPendingExt(ctx, everything).Result()).must(t) {
			commands = append(commands, command{
				"XCLAIM", key, group.Name, entry.Consumer, "0", entry.ID,
				"IDLE", itoa(pause.Milliseconds()), "RETRYCOUNT", itoa(entry.RetryCount), "FORCE", "JUSTID",
			})
		}
	}
	return commands
}

func itoa(n int64) string { return strconv.FormatInt(n, 10) }
