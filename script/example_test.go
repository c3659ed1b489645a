package script_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/inmemory"
	"github.com/redrally/redrally/script"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A reward that a player can claim every 20 hours.
func Example() {
	server := must(inmemory.Start())
	defer server.Close()
	reward := must(script.New(must(server.Client(redrally.Config{})), script.Config{
		Name: "reward",
		Keys: []string{"claimed", "coins"},
		Source: `
			if redis.call('EXISTS', KEYS[1]) == 1 then
				refuse('too_soon')
			end
			redis.call('SET', KEYS[1], 1, 'EX', 20 * 3600)
			return redis.call('INCRBY', KEYS[2], ARGV[1])`,
	}))
	claim := func(id string) {
		reply, err := reward.Do(context.Background(), script.Call{Scope: "amy", ID: id, Args: []string{"50"}})
		if refusal, ok := errors.AsType[*script.Refusal](err); ok {
			fmt.Println(id, "is refused:", refusal.Code)
			return
		}
		fmt.Println(id, "makes it", must(must(reply, err).Int()), "coins")
	}

	server.DropNextReply()
	claim("tap-1")
	claim("tap-1")
	claim("tap-2")
	server.Advance(20 * time.Hour)
	claim("tap-3")
	// Output:
	// tap-1 makes it 50 coins
	// tap-1 makes it 50 coins
	// tap-2 is refused: too_soon
	// tap-3 makes it 100 coins
}
