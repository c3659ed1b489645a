package main

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/cacheaside"
	"github.com/redrally/redrally/idempotency"
	"github.com/redrally/redrally/idempotency/httpidem"
	"github.com/redrally/redrally/idgen"
	"github.com/redrally/redrally/record"
	"github.com/redrally/redrally/script"
)

type profile struct {
	Nick  string `redis:"nick"`
	Coins int64  `redis:"coins"`
}

// shop pays the winner, who spends it on the last sword. Each request comes twice.
func shop(ctx context.Context, client *redrally.Client) {
	profiles := must(record.New[profile](client, record.Config{
		Name: "profiles", Indexes: []record.Index{{Name: "nick", Fields: []string{"nick"}, Unique: true}},
	}))
	check(profiles.Put(ctx, "amy", profile{Nick: "Amy", Coins: 50}, 1))
	expect("a nickname is unique", errors.Is(profiles.Put(ctx, "bob", profile{Nick: "Amy"}, 1), record.ErrTaken), true)

	sell := must(script.New(client, script.Config{
		Name: "sell", Keys: []string{"sold"},
		Source: `if not redis.call('SET', KEYS[1], ARGV[1], 'NX', 'EX', 3600) then refuse('sold_out') end`,
	}))
	wallets := must(cacheaside.New[int64](client, cacheaside.Config{Name: "wallets", TTL: time.Hour})).WithTags("player:amy")
	coins := func(ctx context.Context) (int64, error) {
		page, err := profiles.Find(ctx, record.Query{Index: "nick", Equal: []any{"Amy"}})
		check(err)
		return page.Records[0].Value.Coins, nil
	}
	expect("coins before", must(wallets.Get(ctx, "amy", coins)), 50)

	purchases := must(idempotency.New[int64](client, idempotency.Config{Name: "purchases"}))
	for range 2 {
		left := must(purchases.Do(ctx, idempotency.Request{Scope: "amy", Key: "order-1"}, func(ctx context.Context) (int64, error) {
			must(sell.Do(ctx, script.Call{Scope: "sword", ID: "amy/order-1", Args: []string{"amy"}}))
			return profiles.Add(ctx, "amy", record.Increment{ID: "order-1", Field: "coins", By: -30})
		}))
		expect("coins left", left, 20)
	}
	check(cacheaside.InvalidateTags(ctx, client, "player:amy"))
	expect("coins after", must(wallets.Get(ctx, "amy", coins)), 20)

	_, err := sell.Do(ctx, script.Call{Scope: "sword", ID: "bob/order-1", Args: []string{"bob"}})
	_, refused := errors.AsType[*script.Refusal](err)
	expect("the sword is sold out", refused, true)

	issueReceipt(ctx, client)
}

// issueReceipt answers a repeated POST with the first one's public ID.
func issueReceipt(ctx context.Context, client *redrally.Client) {
	secret := make([]byte, 32)
	must(rand.Read(secret))
	mask := must(idgen.NewMask(secret))
	guard := must(httpidem.New(client, httpidem.Config{
		Name: "receipts", Scope: func(*http.Request) (string, error) { return "amy", nil },
	}))
	var issued idgen.ID
	handler := guard.Middleware(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		issued++
		w.Header().Set("Receipt", mask.Hide(issued))
	}))
	for range 2 {
		request, response := httptest.NewRequestWithContext(ctx, http.MethodPost, "/receipts", nil), httptest.NewRecorder()
		request.Header.Set("Idempotency-Key", "order-1")
		handler.ServeHTTP(response, request)
		expect("the receipt", must(mask.Reveal(response.Header().Get("Receipt"))), 1)
	}
}
