"""EUR-Lex. Followers turn what is announced into pending fetches in the store, and the fetcher runs them.

cellar/bookmarks/<follower>.json      how far the feed, the RSS address and the list have been recorded
cellar/errands/<kind>/<due>-<CELEX>…  an act that is still to be fetched
cellar/failed/<CELEX>-<language>.json a text that failed so often that it was set aside
cellar/gaps/<start>-<end>.json        a stretch of time for which the feed is unread
cellar/old/<language>/<CELEX>         empty; says that a text's first result is no news
cellar/relations/<CELEX>.json         what Cellar says that the act amends, repeals, corrects or supplements
eurlex/<language>/<CELEX>             a fetched text, which workers read
"""
