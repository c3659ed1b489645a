package main

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/redisproc"
)

func TestAFlagThatIsMistypedOrHasNoEffectIsExplained(t *testing.T) {
	for line, want := range map[string]struct {
		says    string
		refused bool
	}{
		"-serve -port :8080":  {"from 0 to 65535", true},
		"-serve -speed 2x":    {"from 1 to 10", true},
		"redis://localhost":   {"belongs after -redis", true},
		"-port 80":            {"nothing without -serve", false},
		"-client rueidis":     {"nothing without -redis", false},
		"-redis= -postgres=x": {"-redis is empty", false},
	} {
		var stderr strings.Builder
		_, err := parseFlags(strings.Fields(line), &stderr)
		assert.Equal(t, want.refused, err != nil, line)
		assert.Contains(t, stderr.String(), want.says, line)
	}
}

func TestBadFlagsAreExplainedWithoutThePassword(t *testing.T) {
	t.Parallel()
	secured := redisproc.New(t, redisproc.Secured)
	for complaint, opts := range map[string]options{
		"goredis or rueidis":             {client: "jedis"},
		"another -port":                  {client: "goredis", serve: true, port: 70000},
		"-redis has a space":             {client: "goredis", redis: "redis://user:secret@bad host"},
		"-redis does not begin with":     {client: "goredis", redis: "http://user:secret@localhost"},
		"-redis has a special character": {client: "goredis", redis: "redis://:4711/secret@localhost"},
		"begin the URL with rediss://":   {client: "goredis", redis: "redis://:secret@" + secured.Addr},
		"-postgres has a special":        {client: "goredis", postgres: "postgres://127.0.0.1:1/secret@localhost"},
	} {
		err := run(t.Context(), opts, io.Discard)
		require.ErrorContains(t, err, complaint)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestASentinelsURLNeedsANameAndItsOnlyLoginIsThePrimarys(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	set := redisproc.NewSentinel(t)
	require.NoError(t, set.Primary.Admin.ACLSetUser(t.Context(), "game", "on", ">pw", "~*", "+@all").Err())
	_, err := locate(t.Context(), "redis://"+set.Watcher.Addr)
	require.ErrorContains(t, err, "add ?master_name=")
	where, err := locate(t.Context(), "redis://game:pw@"+set.Watcher.Addr+"?master_name="+redisproc.SentinelName)
	require.NoError(t, err)
	assert.Equal(t, "game", where.Username)
}
