package codec_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/kit/codec"
	"github.com/redrally/redrally/internal/kit/errs"
)

func TestValuesComeBackExactly(t *testing.T) {
	var w codec.FieldWriter
	w.Text("3:a\x00\xff")
	w.Text("")
	w.Int(math.MinInt64)
	w.Float(math.Nextafter(1, 2))

	r := codec.NewFieldReader(w.String())
	assert.Equal(t, "3:a\x00\xff", r.Text())
	assert.Empty(t, r.Text())
	assert.Equal(t, int64(math.MinInt64), r.Int())
	assert.Equal(t, math.Nextafter(1, 2), r.Float())
	require.NoError(t, r.Err())
}

func TestMalformedRecordsAreErrors(t *testing.T) {
	for _, record := range []string{"", "0", "x:1", "-1:1", "5:12", "1:x", "2:-1", "3:999"} {
		r := codec.NewFieldReader(record)
		assert.Zero(t, r.Count(), "%q", record)
		require.ErrorIs(t, r.Err(), errs.ErrUnreadable, "%q", record)
	}
}
