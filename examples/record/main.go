// Command record keeps players' profiles, with unique nicknames and guild rosters. It needs
// nothing installed.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/inmemory"
	"github.com/redrally/redrally/record"
)

type profile struct {
	Nick  string `redis:"nick"`
	Guild string `redis:"guild"`
	XP    int64  `redis:"xp"`
}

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
	profiles, err := record.New[profile](client, record.Config{Name: "profiles", Indexes: []record.Index{
		{Name: "nick", Fields: []string{"nick"}, Unique: true},
		{Name: "roster", Fields: []string{"guild", "xp"}},
	}})
	if err != nil {
		return err
	}

	for i, nick := range []string{"Amy", "Bob", "Amy"} {
		id := fmt.Sprint("player-", i+1)
		_, err := profiles.Update(ctx, id, func(p *profile) error {
			p.Nick, p.Guild = nick, "red"
			return nil
		})
		if errors.Is(err, record.ErrTaken) {
			fmt.Fprintf(out, "%s cannot be %s: the nickname is taken\n", id, nick)
		} else if err != nil {
			return err
		}
	}

	for range 2 { // the match is reported twice, and counts once
		xp, err := profiles.Add(ctx, "player-2", record.Increment{ID: "match-7", Field: "xp", By: 120})
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "after match-7, player-2 has %d XP\n", xp)
	}

	roster, err := profiles.Find(ctx, record.Query{Index: "roster", Equal: []any{"red"}, Descending: true})
	if err != nil {
		return err
	}
	for _, member := range roster.Records {
		fmt.Fprintf(out, "red guild: %s, %d XP\n", member.Value.Nick, member.Value.XP)
	}
	return nil
}
