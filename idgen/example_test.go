package idgen_test

import (
	"context"
	"encoding/hex"
	"errors"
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
	cfg := idgen.Config{Name: "match"}
	ids := must(idgen.LeaseSnowflake(context.Background(), must(server.Client(redrally.Config{})), cfg))
	defer ids.Close()
	first, second := must(ids.Next()), must(ids.Next())
	fmt.Println(first < second)
	// Output: true
}

func ExampleMask() {
	// Make a secret with "openssl rand -hex 32", and keep it out of your source.
	secret := must(hex.DecodeString("000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"))
	mask := must(idgen.NewMask(secret))

	text := mask.Hide(175928847299117063)
	fmt.Println("/matches/" + text)
	fmt.Println("/matches/" + mask.Hide(175928847299117064))
	fmt.Println(must(mask.Reveal(text)))

	_, err := mask.Reveal("AAAAAAAAAAAAAAAAAAAAAA")
	fmt.Println(errors.Is(err, redrally.ErrInvalid))
	// Output:
	// /matches/wGHFj-lYUAfro3UwIGjZiQ
	// /matches/Sp-R0A3_SCRTM7atWjMzEA
	// 175928847299117063
	// true
}

func ExampleNewUUIDv7() {
	first, second := idgen.NewUUIDv7(), idgen.NewUUIDv7()
	fmt.Println(len(first.String()), first.String() < second.String())
	// Output: 36 true
}
