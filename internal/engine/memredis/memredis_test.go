package memredis

import (
	"reflect"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnExpiredKeyLeavesNothingBehind(t *testing.T) {
	s := New()
	defer s.Close()
	for i := range 100 {
		require.NoError(t, s.redis.Set(strconv.Itoa(i), "x"))
		s.redis.SetTTL(strconv.Itoa(i), time.Minute)
	}
	s.Advance(time.Hour)
	for field, value := range reflect.ValueOf(s.redis.DB(0)).Elem().Fields() {
		if value.Kind() == reflect.Map {
			assert.Zero(t, value.Len(), field.Name)
		}
	}
}
