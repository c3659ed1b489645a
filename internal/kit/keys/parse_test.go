package keys_test

import (
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/redrally/redrally/internal/kit/keys"
)

func TestFieldsAndGlobsFindAFamilysKeysInOneNamespace(t *testing.T) {
	space := keys.Space{}.Sub("a*")
	for _, f := range keys.All() {
		for _, text := range []string{"x", "a:b", "{*}", "%41 +\x1b\xff"} {
			values := slices.Repeat([]string{text}, strings.Count(f.Layout, "<"))
			own, nested := space.Key(f, values...), space.Sub("tenant").Key(f, values...)
			assert.Equal(t, values, space.Fields(f, own))
			assert.Nil(t, space.Fields(f, nested))
			assert.Nil(t, space.Fields(f, own+":more"))
			for key, want := range map[string]bool{own: true, nested: false} {
				matched, err := path.Match(space.Glob(f, text), key)
				assert.NoError(t, err)
				assert.Equal(t, want, matched, key)
			}
		}
	}
}
