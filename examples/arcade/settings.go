package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"unicode"
)

const (
	defaultAddress = "127.0.0.1:3000"
	defaultRate    = 1000
	maxRate        = 1_000_000
)

type settings struct {
	redisURL       string // empty for the in-memory server
	address        string
	createToken    string
	rate           int // requests a second from one client address
	trustedProxies []string
}

func readSettings(getenv func(string) string) (settings, error) {
	cfg := settings{
		redisURL:       getenv("REDIS_CONN_STRING"),
		address:        cmp.Or(strings.TrimSpace(getenv("AXUM_HOST_STRING")), defaultAddress),
		createToken:    getenv("CREATE_TOKEN"),
		rate:           defaultRate,
		trustedProxies: strings.Fields(strings.ReplaceAll(getenv("TRUSTED_PROXIES"), ",", " ")),
	}
	if strings.ContainsFunc(cfg.createToken, unicode.IsSpace) {
		return settings{}, errors.New("CREATE_TOKEN holds white space, which a bearer token cannot")
	}
	if _, _, err := net.SplitHostPort(cfg.address); err != nil || strings.Contains(cfg.address, "/") {
		return settings{}, errors.New("AXUM_HOST_STRING must be a host and a port, such as " + defaultAddress)
	}
	if text := strings.TrimSpace(getenv("RATE_LIMIT")); text != "" {
		rate, err := strconv.Atoi(text)
		if err != nil || rate < 1 || rate > maxRate {
			return settings{}, fmt.Errorf("RATE_LIMIT must be a whole number from 1 to %d, in digits alone", maxRate)
		}
		cfg.rate = rate
	}
	return cfg, nil
}
