package idgen_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/idgen"
	"github.com/redrally/redrally/internal/test/redistest"
)

// minter is a child process, given an Env's address and a skew. It competes for one of
// four node numbers, mints for a while, gives the number back and starts again.
func minter(ctx context.Context, args []string) error {
	client, err := redistest.Connect(args[0])
	if err != nil {
		return err
	}
	skew, err := time.ParseDuration(args[1])
	if err != nil {
		return err
	}
	for ; ; time.Sleep(10 * time.Millisecond) {
		s, err := idgen.LeaseSnowflake(ctx, client, brisk(2))
		if errors.Is(err, idgen.ErrNoFreeNode) {
			continue
		}
		if err != nil {
			return err
		}
		// The host's clock is never read, so the skew goes where it can do harm.
		s.Distort(func(now time.Time) time.Time { return now.Add(skew) })
		if err := errors.Join(printRuns(s, 400_000), s.Close()); err != nil {
			return err
		}
	}
}

// printRuns mints count IDs, and prints the first and last of each consecutive run.
func printRuns(s *idgen.Snowflake, count int) error {
	var first, last idgen.ID
	flush := func() {
		if first != 0 {
			fmt.Println(first, last)
		}
		first = 0
	}
	defer flush()
	for count > 0 {
		id, err := s.Next()
		switch {
		case errors.Is(err, redrally.ErrUnavailable):
			flush()
			time.Sleep(time.Millisecond)
			continue
		case err != nil:
			return err
		case id <= last:
			return fmt.Errorf("%d came after %d", id, last)
		case first == 0 || id != last+1:
			flush()
			first = id
		}
		last = id
		count--
	}
	return nil
}
