"""Maps column names to roles. Within a role, an earlier name takes precedence over a later one."""

import re
import unicodedata
from functools import lru_cache

PRICE_COLUMNS = ("open", "high", "low", "close")

_NAMES_BY_ROLE = {
    "date": """datetime date tradedate tradingdate tradingday observationdate pricedate navdate asofdate datum data
        fecha tarih tanggal ngay dato paivamaara дата 日期 交易日期 日付 年月日 날짜 일자 dates day dt dtyyyymmdd
        timestamp opentime timeopen gmttime localtime utctime month period timeperiod unix unixtimestamp epoch t""",
    "time": "time zeit uhrzeit hora heure ora czas saat время 时间 時間 時刻",
    "symbol": "symbol ticker symbols tickers tscode code sym instrument asset permno 股票代码 代码 тикер name",
    "open": """open opening o eroffnung erster eroffnungskurs ouverture ouv apertura abertura otwarcie acilis
        openingskoers oppning pembukaan откр открытие 开盘 开盘价 開盤 開盤價 始値 시가""",
    "high": """high highest h max hoch tageshoch hochst haut plushaut maximo maxima massimo najwyzszy yuksek hoog
        hogsta tertinggi макс максимум 最高 最高价 最高價 高値 고가""",
    "low": """low lowest l min tief tagestief tiefst bas plusbas minimo minima najnizszy dusuk laag lagsta terendah
        мин минимум 最低 最低价 最低價 安値 저가""",
    "close": """close closing closelast c schluss schlusskurs cloture fermeture cierre fechamento chiusura
        zamkniecie kapanis slot slotkoers slutkurs закрытие 收盘 收盘价 收盤 收盤價 終値 종가 settle settlement last
        zuletzt letzter dernier ultimo ostatnio simdi laatste senaste terakhir price prc nav kurs cours precio preco
        prezzo fiyat цена value obsvalue""",
    "adjusted": """adjclose adjustedclose adjustedclosing closeadj closeadjusted adjusted adj adjschluss
        cierreajustado fechamentoajustado clotureajustee coursdeclotureajuste chiusuraaggiustata 調整後終値
        复权收盘价""",
    "split": "stocksplits splits split splitfactor splitratio splitcoefficient",
    "dividend": "dividends dividend divcash dividendamount cashdividend exdividend dividende dividendo",
    "volume": """volume tickvol tickvolume vol v volumen wolumen totaltradedquantity sharestraded объем 成交量 出来高
        거래량""",
    "other": """amount turnover change chg changepct pctchg var return returns capitalgains openint openinterest
        marketcap spread trades count index id unnamed prev previous pre""",
}


def _normalize_name(name: str) -> str:
    """Return the letters of `name` in lowercase, without accents."""
    decomposed = unicodedata.normalize("NFKD", name.casefold().replace("ı", "i"))
    return "".join(filter(str.isalpha, decomposed))


_ROLE_AND_RANK = {
    _normalize_name(name): (role, rank)
    for role, names in _NAMES_BY_ROLE.items()
    for rank, name in enumerate(names.split())
}
_LOWEST_RANK = len(_ROLE_AND_RANK)


@lru_cache(maxsize=4096)
def classify_name(name: str) -> tuple[str, int]:
    """Return the role of the column `name` ("" if unknown) and its rank among the names of that role."""
    if re.fullmatch(r"[A-Z]", name):  # C and V are tickers
        return "", 0
    full_key = _normalize_name(name)
    short_key = _normalize_name(re.sub(r"[(\[].*[)\]]", "", name))
    for key in (full_key, short_key, re.sub("price|^px|(usd|eur|utc)$", "", short_key)):
        if key in _ROLE_AND_RANK and not (len(key) == 1 and len(name.strip()) > 1):
            return _ROLE_AND_RANK[key]
    if match := re.fullmatch("adj(?:usted)?(open|high|low)", short_key):
        return f"adjusted {match[1]}", 0
    if re.match("adj(usted)?close|close.*adjusted.*dividend", full_key):
        return "adjusted", _LOWEST_RANK
    if re.match("close.*adjustedforsplits", full_key):
        return "close", _LOWEST_RANK
    return "", 0


def get_role(name: str) -> str:
    """Return the role of the column `name`, or "" if it is unknown."""
    return classify_name(name)[0]


def split_qualified_name(name: str) -> tuple[str, str]:
    """Return the symbol and field of a `name` such as AAPL.Close or Close_AAPL. Other names have the symbol ""."""
    name = re.sub(r"[()',]", "", name)
    boundaries = re.finditer(r"[ ._:-]+|(?<=[a-z])(?=[A-Z])", name)
    halves = [(name[: boundary.start()], name[boundary.end() :]) for boundary in boundaries]
    pairs = [*halves, *((suffix, prefix) for prefix, suffix in halves)]
    candidates = [(symbol, field) for symbol, field in pairs if len(field) > 2 and get_role(field) and symbol]
    symbol, field = max(candidates, key=lambda pair: len(pair[1]), default=("", name))
    if len(symbol) > 1 and get_role(symbol) in ("other", "volume", "dividend", "time", "date"):
        return "", "turnover"  # any name with the role "other"
    return symbol, field
