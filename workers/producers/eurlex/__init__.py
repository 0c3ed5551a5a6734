"""EUR-Lex. Followers turn what is announced into pending fetches in the store, and the fetcher runs them.

cellar/bookmarks/<follower>.json      how far the feed, the RSS address and the list have been recorded
cellar/errands/<kind>/<due>-<CELEX>…  an act that is still to be fetched
cellar/old/<language>/<CELEX>         empty; says that a text's first result is no news
eurlex/<language>/<CELEX>             a fetched text, which workers read
"""
