// Command script builds three rules of a game from Lua of its own: energy that comes back with
// time, a shop with limited stock and a cap for each player, and three attempts at a tournament.
// It needs nothing installed.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/inmemory"
	"github.com/redrally/redrally/script"
)

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	redis, err := inmemory.Start()
	if err != nil {
		return err
	}
	defer redis.Close()
	client, err := redis.Client(redrally.Config{})
	if err != nil {
		return err
	}
	g, err := newGame(client)
	if err != nil {
		return err
	}

	var failures []error
	tell := func(event string) func(int64, error) {
		return func(n int64, err error) {
			answer := fmt.Sprint(n)
			if refusal, ok := errors.AsType[*script.Refusal](err); ok {
				answer, err = "refused, "+refusal.Code, nil
			}
			failures = append(failures, err)
			fmt.Fprintf(out, "%-52s %s\n", event, answer)
		}
	}

	redis.DropNextReply()
	tell("amy spends 25 of 30 energy, and the reply is lost:")(g.Spend(ctx, "r1", "amy", 25))
	tell("her phone sends the request again:")(g.Spend(ctx, "r1", "amy", 25))
	tell("she spends 10 more:")(g.Spend(ctx, "r2", "amy", 10))
	redis.Advance(time.Hour)
	tell("her energy an hour later:")(g.Energy(ctx, "amy"))

	tell("the shop gets swords:")(g.Restock(ctx, "r3", "sword", 2))
	tell("amy buys two, which leaves:")(g.Buy(ctx, "r4", "sword", "amy", 2))
	tell("bob wants one:")(g.Buy(ctx, "r5", "sword", "bob", 1))
	tell("the shop gets more:")(g.Restock(ctx, "r6", "sword", 5))
	tell("a late copy of bob's request arrives:")(g.Buy(ctx, "r5", "sword", "bob", 1))
	tell("amy wants a third:")(g.Buy(ctx, "r7", "sword", "amy", 1))

	cup := tournament{name: "cup", closes: redis.Now().Add(time.Hour)}
	for _, id := range []string{"r8", "r8", "r9", "r10", "r11"} {
		tell("amy's attempt at the cup, in request " + id + ":")(g.Attempt(ctx, id, cup, "amy"))
	}
	return errors.Join(failures...)
}
