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

// show writes a reply as nil, 1, "text" or [a b].
func show(t *testing.T, reply script.Reply) string {
	t.Helper()
	if reply.IsNil() {
		return "nil"
	}
	if text, err := reply.Text(); err == nil {
		return strconv.Quote(text)
	}
	if n, err := reply.Int(); err == nil {
		return strconv.FormatInt(n, 10)
	}
	items, err := reply.List()
	require.NoError(t, err)
	var shown []string
	for _, item := range items {
		shown = append(shown, show(t, item))
	}
	return "[" + strings.Join(shown, " ") + "]"
}

func TestARepeatGetsTheSameReplyByteForByte(t *testing.T) {
	redistest.RunOn(t, eachLua, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		for expression, want := range map[string]string{
			"":                                   "nil",
			"false":                              "nil",
			"true":                               "1",
			"1, 2":                               "1",
			"-2.9":                               "-2",
			"9007199254740991":                   "9007199254740991",
			"-2 ^ 63":                            "-9223372036854775808",
			"'9007199254740993'":                 `"9007199254740993"`,
			"int(2 ^ 53) .. ' ' .. int('12')":    `"9007199254740992 12"`,
			"''":                                 `""`,
			"ARGV[1]":                            `"\x00\xff\r\ns1:é"`,
			"'e1:BUSY '":                         `"e1:BUSY "`,
			"{}":                                 "[]",
			"{1, false, {'a', {}}, 'b', nil, 3}": `[1 nil ["a" []] "b"]`,
			"{nil, 2}":                           "[]",
			"cjson.decode('[1, null]')[2]":       "nil",
			"int('-9007199254740991')":           `"-9007199254740991"`,
			"redis.call('SET', KEYS[1], 1)":      `"OK"`,
			"redis.call('MGET', KEYS[1])":        "[nil]",
		} {
			s := openSource(t, client, "return "+expression)
			for _, id := range []string{"", "a", "a"} {
				reply, err := s.Do(t.Context(), script.Call{Scope: "of " + expression, ID: id, Args: []string{"\x00\xff\r\ns1:é"}})
				require.NoError(t, err, expression)
				assert.Equal(t, want, show(t, reply), expression)
			}
		}
	})
}

func TestAReplyIsReadOnlyAsWhatItIs(t *testing.T) {
	client := redistest.NewEnv(t, redistest.All[0]).Client(t)
	s := openSource(t, client, "return {'9007199254740993', '1.5', '9223372036854775808', 7, false}")
	reply, err := s.Do(t.Context(), amy(""))
	require.NoError(t, err)
	items, err := reply.List()
	require.NoError(t, err)
	n, err := items[0].Int()
	require.NoError(t, err)
	assert.EqualValues(t, 9007199254740993, n)

	for _, notInt := range []script.Reply{items[1], items[2], items[4], reply, {}} {
		_, err = notInt.Int()
		assert.ErrorIs(t, err, redrally.ErrUnreadable)
	}
	_, err = items[3].Text()
	assert.EqualError(t, err, "script: the reply is a number, not a string")
	_, err = items[0].List()
	assert.ErrorIs(t, err, redrally.ErrUnreadable)
}

func TestALongListKeepsItsOrder(t *testing.T) {
	redistest.RunOn(t, eachLua, func(t *testing.T, env *redistest.Env) {
		s := openSource(t, env.Client(t), "local list = {} for i = 1, 6001 do list[i] = i end return list")
		reply, err := s.Do(t.Context(), amy("a"))
		require.NoError(t, err)
		items, err := reply.List()
		require.NoError(t, err)
		require.Len(t, items, 6001)
		for i, item := range items {
			require.Equal(t, strconv.Itoa(i+1), show(t, item))
		}
	})
}

func TestAnOversizedReplyIsDroppedAndItsCallRemembered(t *testing.T) {
	redistest.RunOn(t, eachLua, func(t *testing.T, env *redistest.Env) {
		s := openSource(t, env.Client(t), countLine+`
			local half = string.rep(string.rep('x', 512), tonumber(ARGV[1]))
			return {half, {half}}`)
		for _, fits := range []script.Call{amy("a", "63"), amy("", "4095")} {
			_, err := s.Do(t.Context(), fits)
			require.NoError(t, err)
		}
		for range 2 {
			err := errorOf(t, s, amy("b", "64"))
			assert.ErrorIs(t, err, redrally.ErrInvalid)
			assert.ErrorContains(t, err, "has run, but its reply is over the limit of 65536 bytes")
		}
		assert.ErrorContains(t, errorOf(t, s, amy("", "4096")), "limit of 4194304 bytes")
		assert.EqualValues(t, 4, stored(t, env, "amy"))
	})
}
