package pattern_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/kit/pattern"
)

func TestOnlyAShareOfExpeditedRequestsTravelsWithRenewals(t *testing.T) {
	var h pattern.Handle
	request, args := transport.Command(transport.Once, "key", "PING"), []string{strings.Repeat("x", 3<<10)}
	const replyBytes, share = 512, 8 // 4 KiB each
	small, large := request.Urgent().Expect(replyBytes), request.Urgent().Expect(pattern.LargeBytes)

	for range 2 {
		var underWay []func()
		for i := range 2 * share {
			got, done := h.Expedite(request, args, replyBytes)
			if underWay = append(underWay, done); i < share {
				assert.Equal(t, small, got)
			} else {
				assert.Equal(t, large, got)
			}
		}
		for _, done := range underWay {
			done()
		}
	}
}
