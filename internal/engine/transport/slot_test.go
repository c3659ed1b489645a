package transport

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/redrally/redrally/internal/test/redisproc"
)

func TestSlotsAreRedissOwn(t *testing.T) {
	server := redisproc.New(t, "--cluster-enabled", "yes")
	for _, key := range []string{"", "123456789", "a{b}c", "{}x", "a{}{b}", "a{{b}}", "}{a", "{a}{b}", "\xff\x00é"} {
		assert.EqualValues(t, server.Admin.ClusterKeySlot(t.Context(), key).Val(), slot(key), "%q", key)
	}
}
