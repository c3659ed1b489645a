package script_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/script"
)

func TestNothingThatAScriptSaysPassesForTheServersRefusal(t *testing.T) {
	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		s := openSource(t, env.Client(t), countLine+`
			local way, text = ARGV[1], ARGV[2]
			if way == 'raise' then error(text, 0) end
			if way == 'raise a table' then error({err = text}) end
			if way == 'return' then return redis.error_reply(text) end
			return {1, {err = text}}`)
		for _, text := range []string{
			"BUSY now", "NOSCRIPT No matching script", "LOADING now", "READONLY You can't write", "TRYAGAIN later", "CLUSTERDOWN now",
			"OOM command not allowed", "MISCONF disk", "NOREPLICAS Not enough", "MOVED 1 127.0.0.1:0", "ASK 1 127.0.0.1:0",
			"CROSSSLOT keys", "WRONGTYPE key", "Error compiling script", "max number of clients reached",
		} {
			ways := []string{"raise", "raise a table", "return", "nest"}
			for _, way := range ways {
				for _, id := range []string{"", way, way} {
					assert.Equal(t, text, failureOf(t, s, script.Call{Scope: text, ID: id, Args: []string{way, text}}).Message, way)
				}
			}
			assert.EqualValues(t, 2*len(ways), stored(t, env, text), "runs that ended with %s", text)
		}
	})
}

func TestAFailureNamesItsLineAndIsRemembered(t *testing.T) {
	redistest.RunOn(t, eachLua, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		for i, c := range []struct {
			source  string // from line 2
			line    int
			message string
		}{
			{"error('boom')", 2, "^boom$"},
			{"\n\nlocal x = nil + 1", 4, "nil"},
			{"\nreturn redis.call('HGET', KEYS[1], 'f')", 3, "^WRONGTYPE"},
			{"redis.call('NO_SUCH')", 2, "Unknown"},
			{"local function f()\n  redis.call('LPOP', KEYS[1])\nend\nf()", 3, "^WRONGTYPE"},
			{"local _, e = pcall(function()\n  error('inner')\nend)\nerror(e)", 3, "^inner$"},
			{"\r\n\r\nerror('windows')\r\n", 4, "^windows$"},
			{"\r\rerror('returns')", 4, "^returns$"},
			{"x = 1", 2, "global|readonly"},
			{"\nlocal text = int(nil)", 3, "^nil is not a number"},
			{"local text = int('9007199254740993')", 2, "^9007199254740993 could lose digits"},
			{"local text = int('-175928847299117063')", 2, "^-175928847299117063 could lose digits"},
			{"refuse('')", 2, "^refuse takes a string"},
			{"refuse({})", 2, "^refuse takes a string"},
			{"error({code = 1})", 2, "^the error is a table$"},
			{"error(nil)", 2, "^the error is a nil$"},
			{"error(string.rep('x', 5000), 0)", 2, "^x{1000}x{24}$"},
			{"error(setmetatable({}, {__index = function() error('again') end}))", 2, "^the error is a table$"},
			{"return redis.pcall('LPOP', KEYS[1])", 0, "^WRONGTYPE"},
			{"return int(nil)", 0, "^nil is not a number"},
			{"return refuse(1)", 0, "^refuse takes a string"},
			{"return 0 / 0", 0, "not a number that fits"},
			{"return 2 ^ 63", 0, "not a number that fits"},
			{"return {left = 1}", 0, "not a list"},
			{"return {nil, 2, left = 1}", 0, "not a list"},
			{"return {refuse}", 0, "has a function"},
			{"local list = {} list[1] = list return list", 0, "nested more than 32"},
		} {
			s, call := openSource(t, client, countLine+c.source), script.Call{Scope: strconv.Itoa(i), ID: "a"}
			failure := failureOf(t, s, call)
			assert.Equal(t, c.line, failure.Line, c.source)
			assert.Regexp(t, c.message, failure.Message, c.source)
			assert.Equal(t, failure, failureOf(t, openSource(t, client, countLine), call), "even after a fix")
			assert.EqualValues(t, 1, stored(t, env, call.Scope), "the write stays, once")
		}
	})
}

func TestEndlessRecursionIsAFailure(t *testing.T) {
	redistest.RunOn(t, eachLua, func(t *testing.T, env *redistest.Env) {
		s := openSource(t, env.Client(t), "local function f() return 1 + f() end return f()")
		assert.Contains(t, failureOf(t, s, amy("a")).Message, "overflow")
	})
}

func TestASyntaxErrorNamesItsLineAndUsesUpNoID(t *testing.T) {
	redistest.RunOn(t, eachLua, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		const unfinished = "is missing, or is one too many"
		for _, c := range []struct {
			source  string
			line    int
			message string
		}{
			{"local a = = 1", 1, "near '='"},
			{"\ufefflocal a = 1\r\n\r\nif a then a b end\r\nreturn a", 3, "near 'b'"},
			{"local a = 1\nif a then\n  return a\n", 3, unfinished},
			{"return 1\nend", 2, unfinished},
			{"local a = 1 --[[ open\nreturn a", 2, unfinished},
			{"local a = [=[ open", 1, unfinished},
		} {
			s := openSource(t, client, c.source)
			assert.ErrorIs(t, errorOf(t, s, amy("")), redrally.ErrInvalid)
			failure := failureOf(t, s, amy("a"))
			assert.Equal(t, c.line, failure.Line, c.source)
			assert.Contains(t, failure.Message, c.message)
		}
		if env.Real() {
			assert.Contains(t, failureOf(t, openSource(t, client, "\nlocal a = {\n1\n2}"), amy("a")).Message, "'{' at line 2")
			extra := failureOf(t, openSource(t, client, "local a = 1\nend\nreturn a\n\n"), amy("a"))
			assert.Equal(t, 3, extra.Line)
			assert.Contains(t, extra.Message, unfinished)
		}
		assert.EqualValues(t, 7, doInt(t, openSource(t, client, "\ufeffreturn 7 -- and no line break"), amy("a")))
	})
}

func TestARefusalEndsTheScriptFromAnyDepth(t *testing.T) {
	redistest.RunOn(t, eachLua, func(t *testing.T, env *redistest.Env) {
		s := openSource(t, env.Client(t), `
			local function check() refuse(ARGV[1]) end
			local _, caught = pcall(check)
			if ARGV[2] then error(caught) end
			check()
			`+countLine)
		for _, code := range []string{"BUSY now", "\x00\xff:", strings.Repeat("x", 256)} {
			assert.Equal(t, code, refusalOf(t, s, amy("", code)))
			assert.Equal(t, code, refusalOf(t, s, amy(code, code, "raise it again")))
		}
		assert.Zero(t, stored(t, env, "amy"))
	})
}

func TestAScriptCannotReachTheLibrarysLua(t *testing.T) {
	redistest.RunOn(t, eachLua, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		for _, name := range []string{"user_script", "WINDOW", "VERDICT", "encode", "clock", "replies", "fingerprint", "receipt", "k"} {
			assert.Contains(t, failureOf(t, openSource(t, client, "return "+name), amy("")).Message, "nonexistent global")
		}
		vandal := openSource(t, client, countLine+`
			local replies, receipt, key, redis, error = 1, 2, 3, 4, 5
			table.remove(KEYS)
			table.insert(ARGV, 1, 'x')
			KEYS, ARGV, refuse, now_ms, int = nil
			return runs`)
		for _, id := range []string{"a", "a"} {
			require.EqualValues(t, 1, doInt(t, vandal, amy(id, "1")))
		}
	})
}
