"""The units that {{convert}} knows."""

import re
from functools import lru_cache
from typing import NamedTuple


class Unit(NamedTuple):
    """A unit of measurement."""

    code: str
    kind: str
    scale: float  # in the kind's SI unit
    symbol: str  # "" if the name is always used
    name: str
    plural: str
    default: str  # the codes that it converts to when none is given
    zero: float = 0.0  # a temperature's reading at absolute zero
    power: int = 0  # 6 for "e6acre", which counts millions


# code and aliases | scale | symbol | name, and the plural if not in -s | default output
_TABLES = {
    "length": """
        m metre metres meter meters | 1 | m | metre | ft
        km kilometre kilometres kilometer kilometers | 1e3 | km | kilometre | mi
        cm | 1e-2 | cm | centimetre | in
        mm | 1e-3 | mm | millimetre | in
        um μm µm | 1e-6 | μm | micrometre | in
        nm | 1e-9 | nm | nanometre | in
        angstrom Å | 1e-10 | Å | ångström | in
        Gm | 1e9 | Gm | gigametre | mi
        mi mile miles | 1609.344 | mi | mile | km
        smi | 1609.344 | mi | statute mile | km
        nmi NM | 1852 | nmi | nautical mile | km mi
        ft foot feet | 0.3048 | ft | foot, feet | m
        in inch inches | 0.0254 | in | inch, inches | mm
        yd yard yards | 0.9144 | yd | yard | m
        fathom | 1.8288 | | fathom | ft m
        furlong | 201.168 | | furlong | ft m
        chain ch | 20.1168 | | chain | ft m
        AU au | 149597870700 | AU | astronomical unit | km mi
        ly | 9.4607304725808e15 | ly | light-year | AU
        pc | 3.0856775814914e16 | pc | parsec | ly""",
    "area": """
        m2 sqm m² | 1 | m² | square metre | sqft
        km2 sqkm km² | 1e6 | km² | square kilometre | sqmi
        cm2 | 1e-4 | cm² | square centimetre | sqin
        mm2 | 1e-6 | mm² | square millimetre | sqin
        ha hectare | 1e4 | ha | hectare | acre
        acre acres | 4046.8564224 | | acre | ha
        sqmi mi2 | 2589988.110336 | sq mi | square mile | km2
        sqft ft2 | 0.09290304 | sq ft | square foot, square feet | m2
        sqin in2 | 6.4516e-4 | sq in | square inch, square inches | cm2
        sqyd yd2 | 0.83612736 | sq yd | square yard | m2""",
    "volume": """
        m3 m³ | 1 | m³ | cubic metre | cuft
        km3 | 1e9 | km³ | cubic kilometre | cumi
        cm3 | 1e-6 | cm³ | cubic centimetre | cuin
        cc | 1e-6 | cc | cubic centimetre | cuin
        L l litre litres | 1e-3 | L | litre | impgal USgal
        ml mL | 1e-6 | ml | millilitre | impoz USoz
        Ml ML | 1e3 | ML | megalitre | cuft
        cuft ft3 | 0.028316846592 | cu ft | cubic foot, cubic feet | m3
        cuin in3 CID | 1.6387064e-5 | cu in | cubic inch, cubic inches | cm3
        cuyd yd3 | 0.764554857984 | cu yd | cubic yard | m3
        cumi mi3 | 4168181825.44058 | cu mi | cubic mile | km3
        USgal usgal | 3.785411784e-3 | US gal | US gallon | L impgal
        impgal | 4.54609e-3 | imp gal | imperial gallon | L USgal
        USoz USfloz | 2.95735295625e-5 | US fl oz | US fluid ounce | ml
        impoz impfloz | 2.84130625e-5 | imp fl oz | imperial fluid ounce | ml
        oilbbl | 0.158987294928 | bbl | barrel | m3
        USbbl | 0.119240471196 | US bbl | US barrel | L
        acre.ft acre-ft acreft | 1233.48183754752 | acre⋅ft | acre-foot, acre-feet | m3""",
    "flow": """
        m3/s | 1 | m³/s | cubic metre per second, cubic metres per second | cuft/s
        cuft/s ft3/s cfs | 0.028316846592 | cu ft/s | cubic foot per second, cubic feet per second | m3/s
        m3/d | 1.15740740740741e-5 | m³/d | cubic metre per day, cubic metres per day | cuft/d
        cuft/d | 3.2774128e-7 | cu ft/d | cubic foot per day, cubic feet per day | m3/d
        oilbbl/d | 1.84013072833333e-6 | bbl/d | barrel per day, barrels per day | m3/d""",
    "mass": """
        kg | 1 | kg | kilogram | lb
        g | 1e-3 | g | gram | oz
        mg | 1e-6 | mg | milligram | gr
        t tonne tonnes | 1e3 | t | tonne | LT ST
        MT | 1e3 | t | metric ton | LT ST
        lb lbs | 0.45359237 | lb | pound | kg
        oz | 0.028349523125 | oz | ounce | g
        ozt | 0.0311034768 | ozt | troy ounce | oz g
        gr | 6.479891e-5 | gr | grain | g
        st | 6.35029318 | st | stone, stone | lb kg
        LT | 1016.0469088 | | long ton | t
        ST | 907.18474 | | short ton | t
        carat | 2e-4 | | carat | g""",
    "speed": """
        m/s | 1 | m/s | metre per second, metres per second | ft/s
        km/s | 1e3 | km/s | kilometre per second, kilometres per second | mi/s
        cm/s | 1e-2 | cm/s | centimetre per second, centimetres per second | in/s
        km/h kph kmh | 0.277777777777778 | km/h | kilometre per hour, kilometres per hour | mph
        mph mi/h | 0.44704 | mph | mile per hour, miles per hour | km/h
        mi/s | 1609.344 | mi/s | mile per second, miles per second | km/s
        ft/s | 0.3048 | ft/s | foot per second, feet per second | m/s
        in/s | 0.0254 | in/s | inch per second, inches per second | cm/s
        kn knot knots | 0.514444444444444 | kn | knot | km/h mph""",
    "acceleration": """
        m/s2 | 1 | m/s² | metre per second squared, metres per second squared | ft/s2
        ft/s2 | 0.3048 | ft/s² | foot per second squared, feet per second squared | m/s2
        g0 | 9.80665 | g0 | standard gravity, standard gravities | m/s2""",
    "temperature": """
        C °C | 1 | °C | degree Celsius, degrees Celsius | F
        F °F | 0.555555555555556 | °F | degree Fahrenheit, degrees Fahrenheit | C
        K | 1 | K | kelvin | C F""",
    "temperature change": """
        C-change | 1 | °C | degree Celsius, degrees Celsius | F-change
        F-change | 0.555555555555556 | °F | degree Fahrenheit, degrees Fahrenheit | C-change""",
    "power": """
        W | 1 | W | watt | hp
        kW | 1e3 | kW | kilowatt | hp
        MW | 1e6 | MW | megawatt | hp
        hp | 745.69987158227 | hp | horsepower, horsepower | kW
        bhp | 745.69987158227 | bhp | brake horsepower, brake horsepower | kW
        shp | 745.69987158227 | shp | shaft horsepower, shaft horsepower | kW
        ihp | 745.69987158227 | ihp | indicated horsepower, indicated horsepower | kW
        PS | 735.49875 | PS | metric horsepower, metric horsepower | kW""",
    "energy": """
        J | 1 | J | joule | cal
        kJ | 1e3 | kJ | kilojoule | kcal
        MJ | 1e6 | MJ | megajoule | kWh
        GJ | 1e9 | GJ | gigajoule | kWh
        TJ | 1e12 | TJ | terajoule | GWh
        cal | 4.184 | cal | calorie | J
        kcal | 4184 | kcal | kilocalorie | kJ
        kWh | 3.6e6 | kWh | kilowatt-hour | MJ
        GWh | 3.6e12 | GWh | gigawatt-hour | TJ
        BTU | 1055.05585262 | BTU | British thermal unit | kJ
        ktTNT | 4.184e12 | kt | kiloton of TNT, kilotons of TNT | TJ""",
    "force": """
        N | 1 | N | newton | lbf
        kN | 1e3 | kN | kilonewton | lbf
        lbf | 4.4482216152605 | lbf | pound-force, pounds-force | N""",
    "torque": """
        Nm N.m | 1 | N⋅m | newton-metre | lbft
        lbft lb.ft lbf.ft ftlbf | 1.3558179483314 | lb⋅ft | pound-foot, pound-feet | Nm""",
    "pressure": """
        Pa | 1 | Pa | pascal | psi
        hPa | 1e2 | hPa | hectopascal | inHg
        kPa | 1e3 | kPa | kilopascal | psi
        MPa | 1e6 | MPa | megapascal | psi
        GPa | 1e9 | GPa | gigapascal | psi
        bar | 1e5 | bar | bar | kPa
        mbar | 1e2 | mbar | millibar | inHg
        atm | 101325 | atm | standard atmosphere | kPa
        psi | 6894.7572931684 | psi | pound per square inch, pounds per square inch | kPa
        inHg | 3386.388640341 | inHg | inch of mercury, inches of mercury | kPa""",
    "per area": """
        PD/km2 PD/sqkm | 1e-6 | /km² | inhabitant per square kilometre, inhabitants per square kilometre | PD/sqmi
        PD/sqmi | 3.86102158542446e-7 | /sq mi | inhabitant per square mile, inhabitants per square mile | PD/km2
        /km2 /sqkm | 1e-6 | /km² | per square kilometre, per square kilometre | /sqmi
        /sqmi | 3.86102158542446e-7 | /sq mi | per square mile, per square mile | /km2""",
    "fuel economy": """
        km/L km/l | 1e6 | km/L | kilometre per litre, kilometres per litre | mpgimp mpgus
        mpgimp | 354006.189934647 | mpg-imp | mile per imperial gallon, miles per imperial gallon | mpgus
        mpgus mpgUS | 425143.707430272 | mpg-US | mile per US gallon, miles per US gallon | mpgimp""",
    "density": """
        kg/m3 | 1 | kg/m³ | kilogram per cubic metre, kilograms per cubic metre | lb/cuft
        g/cm3 | 1e3 | g/cm³ | gram per cubic centimetre, grams per cubic centimetre | lb/cuin
        lb/cuft | 16.01846337396 | lb/cu ft | pound per cubic foot, pounds per cubic foot | kg/m3
        lb/cuin | 27679.904710203 | lb/cu in | pound per cubic inch, pounds per cubic inch | g/cm3""",
}
_ZEROS = {"C": -273.15, "F": -459.67}
_POWERS = {"k": 3, "M": 6, "G": 9, "T": 12}
_MULTIPLE = re.compile(r"e(3|6|9|12)(.+)|([kMGT])((?:oilbbl|cuft|USgal|impgal)(?:/d)?)")


def _read_tables() -> dict[str, Unit]:
    units: dict[str, Unit] = {}
    for kind, table in _TABLES.items():
        for row in table.strip().splitlines():
            codes, scale, symbol, names, default = (cell.strip() for cell in row.split("|"))
            code = codes.split()[0]
            name, _, plural = names.partition(", ")
            unit = Unit(code, kind, float(scale), symbol, name, plural or name + "s", default, _ZEROS.get(code, 0.0))
            units |= dict.fromkeys(codes.split(), unit)
    return units


_UNITS = _read_tables()


@lru_cache(maxsize=1024)
def find_unit(code: str) -> Unit | None:
    """Return the unit with this code, which may name a multiple, as "e6acre" and "Moilbbl" do."""
    multiple = _MULTIPLE.fullmatch(code)
    if code in _UNITS or not multiple:
        return _UNITS.get(code)
    unit = _UNITS.get(multiple[2] or multiple[4])
    if unit is None:
        return None
    power = int(multiple[1]) if multiple[1] else _POWERS[multiple[3]]
    default = " ".join(f"e{power}{code}" for code in unit.default.split()) if power > 6 else unit.default
    return unit._replace(scale=unit.scale * 10**power, power=power, default=default)
