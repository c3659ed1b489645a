package formats_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/script"
)

// wallet belongs to a tenant, so that its place in a key is pinned too.
func wallet(t *testing.T, f *fixture) *script.Script {
	t.Helper()
	return of(script.New(f.client.WithPrefix("eu"), script.Config{Name: "earn " + odd, Space: odd, Keys: []string{odd}, Source: `
		local coins = redis.call('INCRBY', KEYS[1], ARGV[1])
		if ARGV[2] == 'refusal' then refuse(ARGV[3]) end
		if ARGV[2] == 'failure' then error(ARGV[3]) end
		if ARGV[2] == 'oversized' then return string.rep('x', 70000) end
		return {coins, ARGV[3], false, {now_ms(), {}}}`})).must(t)
}

// scriptEndings leave one receipt of each kind.
var scriptEndings = []string{"reply", "refusal", "failure", "oversized"}

func earning(id, ending string) script.Call {
	return script.Call{Scope: odd, ID: odd + id, Args: []string{"5", ending, odd}}
}

func storeScripts(t *testing.T, f *fixture) {
	s := wallet(t, f)
	f.at(-day / 2)
	for _, ending := range scriptEndings {
		_, err := s.Do(t.Context(), earning(ending, ending))
		require.Equal(t, ending == "reply", err == nil, "%s: %v", ending, err)
	}
}

// spell writes a reply out, since its fields are private.
func spell(t *testing.T, reply script.Reply) string {
	t.Helper()
	if items, err := reply.List(); err == nil {
		var words []string
		for _, item := range items {
			words = append(words, spell(t, item))
		}
		return "[" + strings.Join(words, ",") + "]"
	}
	if text, err := reply.Text(); err == nil {
		return "'" + text + "'"
	}
	if reply.IsNil() {
		return "nil"
	}
	return strconv.FormatInt(of(reply.Int()).must(t), 10)
}

func useScripts(t *testing.T, f *fixture) {
	s := wallet(t, f)
	do := func(id, ending string) result[script.Reply] { return of(s.Do(t.Context(), earning(id, ending))) }
	of(spell(t, do("reply", "reply").must(t)), nil).expect(f, "reply")

	var refusal *script.Refusal
	require.ErrorAs(t, do("refusal", "refusal").err, &refusal)
	of(*refusal, nil).expect(f, "refusal")
	var failure *script.Error
	require.ErrorAs(t, do("failure", "failure").err, &failure)
	of(*failure, nil).expect(f, "failure")
	assert.ErrorIs(t, do("oversized", "oversized").err, redrally.ErrInvalid)
	assert.ErrorIs(t, do("reply", "refusal").err, script.ErrIDReused)

	of(spell(t, do("new", "reply").must(t)), nil).expect(f, "a new call, after repeats that earned nothing")
}
