package idgen_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/inmemory"
	"github.com/redrally/redrally/idgen"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func ExampleLayout_Decode() {
	discord := must(idgen.Config{Epoch: time.UnixMilli(1420070400000)}.Layout())
	fmt.Printf("%+v\n", must(discord.Decode(175928847299117063)))
	// Output: {Time:2016-04-30 11:18:25.796 +0000 UTC Node:32 Sequence:7}
}

func ExampleNewSequence() {
	ctx, server := context.Background(), must(inmemory.Start())
	defer server.Close()
	client := must(server.Client(redrally.Config{}))
	if err := idgen.CreateSequence(ctx, client, "guild", 1000); err != nil { // once, in a migration
		fmt.Println(err)
		return
	}
	guilds := must(idgen.NewSequence(client, idgen.SequenceConfig{Name: "guild"}))
	fmt.Println(must(guilds.Next(ctx)), must(guilds.Next(ctx)))
	// Output: 1000 1001
}

func ExampleLeaseSnowflake() {
	server := must(inmemory.Start())
	defer server.Close()
	// The first lease of a name waits for the reserve, which is 3s by default.
	cfg := idgen.Config{Name: "match", Reserve: 500 * time.Millisecond}
	ids := must(idgen.LeaseSnowflake(context.Background(), must(server.Client(redrally.Config{})), cfg))
	defer ids.Close()
	first, second := must(ids.Next()), must(ids.Next())
	fmt.Println(first < second)
	// Output: true
}
