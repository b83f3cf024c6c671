"""Write drugs.csv: well-known drugs in six families, with Morgan fingerprints. It needs RDKit."""

from pathlib import Path

import numpy as np
import pandas as pd
from rdkit import Chem
from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

# The structures are without stereochemistry, which these fingerprints ignore.
FAMILIES = {
    "penicillin": {
        "benzylpenicillin": "CC1(C)SC2C(NC(=O)Cc3ccccc3)C(=O)N2C1C(=O)O",
        "phenoxymethylpenicillin": "CC1(C)SC2C(NC(=O)COc3ccccc3)C(=O)N2C1C(=O)O",
        "ampicillin": "CC1(C)SC2C(NC(=O)C(N)c3ccccc3)C(=O)N2C1C(=O)O",
        "amoxicillin": "CC1(C)SC2C(NC(=O)C(N)c3ccc(O)cc3)C(=O)N2C1C(=O)O",
    },
    "beta blocker": {
        "atenolol": "CC(C)NCC(O)COc1ccc(CC(N)=O)cc1",
        "metoprolol": "COCCc1ccc(OCC(O)CNC(C)C)cc1",
        "bisoprolol": "CC(C)NCC(O)COc1ccc(COCCOC(C)C)cc1",
        "propranolol": "CC(C)NCC(O)COc1cccc2ccccc12",
    },
    "benzodiazepine": {
        "diazepam": "CN1C(=O)CN=C(c2ccccc2)c2cc(Cl)ccc21",
        "nordazepam": "O=C1CN=C(c2ccccc2)c2cc(Cl)ccc2N1",
        "oxazepam": "O=C1Nc2ccc(Cl)cc2C(c2ccccc2)=NC1O",
        "nitrazepam": "O=C1CN=C(c2ccccc2)c2cc([N+](=O)[O-])ccc2N1",
    },
    "sulfonamide": {
        "sulfadiazine": "Nc1ccc(S(=O)(=O)Nc2ncccn2)cc1",
        "sulfapyridine": "Nc1ccc(S(=O)(=O)Nc2ccccn2)cc1",
        "sulfathiazole": "Nc1ccc(S(=O)(=O)Nc2nccs2)cc1",
        "sulfamethoxazole": "Cc1cc(NS(=O)(=O)c2ccc(N)cc2)no1",
    },
    "xanthine": {
        "caffeine": "Cn1cnc2c1c(=O)n(C)c(=O)n2C",
        "theophylline": "Cn1c(=O)c2[nH]cnc2n(C)c1=O",
        "theobromine": "Cn1cnc2c1c(=O)[nH]c(=O)n2C",
    },
    "steroid": {
        "testosterone": "CC12CCC(=O)C=C1CCC1C2CCC2(C)C(O)CCC12",
        "progesterone": "CC(=O)C1CCC2C3CCC4=CC(=O)CCC4(C)C3CCC12C",
        "cortisol": "CC12CCC(=O)C=C1CCC1C2C(O)CC2(C)C1CCC2(O)C(=O)CO",
    },
}

morgan = GetMorganGenerator(radius=2, fpSize=1024)
drugs = pd.DataFrame(
    [(name, family, smiles) for family, members in FAMILIES.items() for name, smiles in members.items()],
    columns=["name", "family", "smiles"],
)
bits = [morgan.GetFingerprintAsNumPy(Chem.MolFromSmiles(smiles)) for smiles in drugs["smiles"]]
drugs["fingerprint"] = [np.packbits(row).tobytes().hex() for row in bits]
drugs.to_csv(Path(__file__).with_name("drugs.csv"), index=False)
