package main

import (
	"cmp"
	"math"
	"net/http"

	"github.com/redrally/redrally/leaderboard"
)

const (
	defaultPageSize = 10
	maxPageSize     = 500
	maxOffset       = math.MaxUint32 // a sorted set holds no more
)

var errWrongToken = refuse(http.StatusForbidden, "wrong token")

type newBoard struct {
	Name  string `json:"name"`
	Order string `json:"order"`
}

type row struct {
	Name  string  `json:"name"`
	Score float64 `json:"score"`
}

type standing struct {
	Score float64 `json:"score"`
	Rank  int64   `json:"rank"` // from 0
}

func standingOf(entry leaderboard.Entry) standing {
	return standing{Score: entry.Score, Rank: entry.Rank - 1}
}

// api holds the endpoints.
type api struct {
	boards      *catalog
	createToken tokenHash
	probe       *leaderboard.Board // never written; reading it shows that Redis runs our scripts
}

func newAPI(store storage, createToken string) (*api, error) {
	probe, err := leaderboard.New(store.client, leaderboard.Config{Name: "probe"})
	if err != nil {
		return nil, err
	}
	return &api{boards: newCatalog(store), createToken: hashToken(createToken), probe: probe}, nil
}

func (*api) alive(w http.ResponseWriter, _ *http.Request) error {
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (a *api) ready(w http.ResponseWriter, r *http.Request) error {
	if _, err := a.probe.Count(r.Context()); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// forCreators admits only the requests that have the create token.
func (a *api) forCreators(next http.Handler) http.Handler {
	return endpoint(func(w http.ResponseWriter, r *http.Request) error {
		token, err := bearerToken(r)
		if err != nil {
			return err
		}
		if !a.createToken.matches(token) {
			return errWrongToken
		}
		next.ServeHTTP(w, r)
		return nil
	})
}

func (a *api) createBoard(w http.ResponseWriter, r *http.Request) error {
	body, err := readJSON[newBoard](r, "a JSON object with a name and an order")
	if err != nil {
		return err
	}
	name, err := parseName("name", body.Name)
	if err != nil {
		return err
	}
	if body.Order != "Ascending" && body.Order != "Descending" {
		return refuse(http.StatusBadRequest, "order must be Ascending or Descending")
	}
	boardToken, err := a.boards.create(r.Context(), name, body.Order == "Ascending")
	if err != nil {
		return err
	}
	writeJSON(w, http.StatusCreated, boardToken)
	return nil
}

func (a *api) listBoard(w http.ResponseWriter, r *http.Request) error {
	query, err := parseQuery(r)
	if err != nil {
		return err
	}
	name, nameErr := parseName("board", query.Get("board"))
	offset, offsetErr := parseCount(query, "offset", 0, maxOffset)
	size, sizeErr := parseCount(query, "size", defaultPageSize, maxPageSize)
	if err := cmp.Or(nameErr, offsetErr, sizeErr); err != nil {
		return err
	}
	board, err := a.boards.find(r.Context(), name)
	if err != nil {
		return err
	}
	entries, err := board.Range(r.Context(), offset+1, int(size))
	if err != nil {
		return err
	}
	rows := make([]row, len(entries))
	for i, entry := range entries {
		rows[i] = row{Name: entry.Player, Score: entry.Score}
	}
	writeJSON(w, http.StatusOK, rows)
	return nil
}

func (a *api) getScore(w http.ResponseWriter, r *http.Request) error {
	board, player, err := a.boardAndPlayer(r)
	if err != nil {
		return err
	}
	entry, err := board.Get(r.Context(), player)
	if err != nil {
		return err
	}
	writeJSON(w, http.StatusOK, standingOf(entry))
	return nil
}

func (a *api) putScore(w http.ResponseWriter, r *http.Request) error {
	token, err := bearerToken(r)
	if err != nil {
		return err
	}
	board, player, err := a.boardAndPlayer(r)
	if err != nil {
		return err
	}
	if !board.token.matches(token) {
		return errWrongToken
	}
	score, err := readJSON[float64](r, "a JSON number that fits a 64-bit float")
	if err != nil {
		return err
	}
	outcomes, err := board.Submit(r.Context(), leaderboard.Match{Results: []leaderboard.Result{{Player: player, Score: score}}})
	if err != nil {
		return err
	}
	status := http.StatusOK
	if outcomes[0].Changed {
		status = http.StatusCreated
	}
	writeJSON(w, status, standingOf(outcomes[0].Entry))
	return nil
}

func (a *api) boardAndPlayer(r *http.Request) (_ board, player string, _ error) {
	query, err := parseQuery(r)
	if err != nil {
		return board{}, "", err
	}
	name, nameErr := parseName("board", query.Get("board"))
	player, playerErr := parseName("player", query.Get("player"))
	if err := cmp.Or(nameErr, playerErr); err != nil {
		return board{}, "", err
	}
	found, err := a.boards.find(r.Context(), name)
	return found, player, err
}
