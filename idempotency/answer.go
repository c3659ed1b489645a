package idempotency

import (
	"fmt"
	"strings"

	"github.com/redrally/redrally/internal/kit/codec"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/run"
)

// A stored answer is one of these marks, and then the encoded value or why there is none.
const (
	valueMark      = "="
	unstorableMark = "!"
)

// encode returns the stored form of what a function returned, and the outcome for its
// caller. A value that cannot be kept has a stored form too, since the function has had
// its effect. The value's own methods may do anything, so they run in isolation.
func (s *Store[R]) encode(value R) (answer string, _ outcome[R]) {
	var decoded R
	// A codec's error may quote the value, so repeats are told less than the first caller.
	reason := "it does not encode and decode"
	err := run.Isolate(func() (err error) {
		if answer, err = codec.Encode(s.codec, valueMark, value); err != nil {
			return err
		}
		if size := len(answer) - len(valueMark); size > s.cfg.MaxAnswerSize {
			reason = "it is too large"
			return fmt.Errorf("%d bytes, and Config.MaxAnswerSize is %d", size, s.cfg.MaxAnswerSize)
		}
		decoded, err = codec.Decode(s.codec, answer[len(valueMark):])
		return err
	})
	if err != nil {
		return unstorableMark + reason, outcome[R]{value: value, err: fmt.Errorf("%w: %w", unstorable(reason), err)}
	}
	return answer, outcome[R]{value: decoded}
}

func (s *Store[R]) decode(answer string) (zero R, _ error) {
	if reason, ok := strings.CutPrefix(answer, unstorableMark); ok {
		return zero, unstorable(reason)
	}
	encoded, ok := strings.CutPrefix(answer, valueMark)
	if !ok {
		return zero, errs.Unreadablef("the stored answer was not written by this package")
	}
	value, err := codec.Decode(s.codec, encoded)
	if err != nil {
		return zero, errs.Unreadablef("the stored answer does not fit the Store's type: %w", err)
	}
	return value, nil
}
