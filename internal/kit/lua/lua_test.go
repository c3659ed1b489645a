package lua_test

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/kit/lua"
	"github.com/redrally/redrally/internal/test/redistest"
)

func TestMain(m *testing.M) { redistest.Main(m) }

func TestAFileIsIncludedOnceFromItsFolderOrTheLibrary(t *testing.T) {
	files := fstest.MapFS{
		"scripts/main.lua":   {Data: []byte("--include own.lua\r\n--include int.lua\nreturn own()")},
		"scripts/own.lua":    {Data: []byte("--include int.lua\nlocal function own() return int(1) end\n")},
		"scripts/broken.lua": {Data: []byte("--include absent.lua\n")},
	}
	source := lua.MustLoad(files, "scripts/main.lua").Source
	assert.Equal(t, 1, strings.Count(source, "local function int("))
	assert.True(t, strings.HasSuffix(source, "local function own() return int(1) end\nreturn own()\n"), source)
	assert.Panics(t, func() { lua.MustLoad(files, "scripts/broken.lua") })
}

func TestAMergedCallThatRaisesAnErrorFailsAlone(t *testing.T) {
	script := lua.MustLoad(fstest.MapFS{"merged_test.lua": {Data: []byte(`
--include merged.lua
local function answer(i)
  if i == 2 then
    return redis.call('HGET', KEYS[1], 'field')
  end
  return redis.call('INCR', KEYS[1])
end
return answer_each(3, answer, ARGV[1])`)}}, "merged_test.lua")

	redistest.Run(t, func(t *testing.T, env *redistest.Env) {
		key := []string{env.Keys.Prefix() + "counter"}
		replies, err := env.Admin.Eval(t.Context(), script.Source, key, "failed").Slice()
		require.NoError(t, err)
		assert.Equal(t, []any{int64(1), "failed", int64(2)}, replies)

		if env.Real() { // miniredis cannot put an error in an array
			replies, err = env.Admin.Eval(t.Context(), script.Source, key).Slice()
			require.NoError(t, err)
			require.Len(t, replies, 3)
			assert.ErrorContains(t, replies[1].(error), "WRONGTYPE")
			assert.EqualValues(t, 4, replies[2])
		}
	})
}
